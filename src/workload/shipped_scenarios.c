/* Starting points, not measured traffic. Each fits a context of 4,096 tokens. */
#include "workload/scenario.h"

const tt_shipped_scenario tt_shipped_scenarios[] = {
    {"chat", "# People talk with an assistant, and read each answer before they go on.\n"
             "version = 1\n"
             "requests = 8                # sessions\n"
             "prefix-tokens = 300         # one system prompt for all\n"
             "prompt-tokens = lognormal:80:200\n"
             "max-tokens = 100-400\n"
             "turns = 2-5\n"
             "turn-tokens = lognormal:30:80\n"
             "think-time = lognormal:3s:8s\n"
             "cache-marks = yes\n"},
    {"completion", "# An editor asks for the next few lines, and often drops the request as typing goes on.\n"
                   "version = 1\n"
                   "requests = 60\n"
                   "prefix-tokens = 600-1500    # the open file, up to near the cursor\n"
                   "prefixes = 4\n"
                   "prompt-tokens = 50-200\n"
                   "max-tokens = 16-100\n"
                   "cancel = 30%\n"
                   "cache-marks = yes\n"},
    {"review", "# A change is read whole, and commented on at length.\n"
               "version = 1\n"
               "requests = 20\n"
               "prefix-tokens = 400         # the team's guidelines\n"
               "prompt-tokens = 800-2000\n"
               "max-tokens = 500-1500\n"
               "cache-marks = yes\n"},
    {"drafting", "# A short brief, and a long text that nobody reads until it is done.\n"
                 "version = 1\n"
                 "requests = 20\n"
                 "prompt-tokens = 100-400\n"
                 "max-tokens = 1000-2500\n"},
    {"agent", "# An agent plans, calls three tools at once, works on, and only then answers.\n"
              "version = 1\n"
              "requests = 5                # sessions\n"
              "prefix-tokens = 1000        # instructions and tool descriptions\n"
              "prompt-tokens = 50-150\n"
              "steps = 4-6                 # the last is the answer\n"
              "fan-out = 1/3/1\n"
              "step-tokens = 20-60\n"
              "stop = \"\\nResult:\"\n"
              "tool-time = 50ms/200ms-800ms/100ms-400ms\n"
              "tool-tokens = 80-250\n"
              "max-tokens = 100-200\n"
              "session-header = X-Session-Id\n"
              "cache-marks = yes\n"},
    {0},
};
