#include "observe/server_processes.h"

#include "base/word_list.h"
#include "os/listeners.h"
#include "os/processes.h"

enum { MAX_GENERATIONS = 16 };

/* A program is a file's name or a Python module. Some are a server only with a certain first argument. */
static const struct {
    const char *name, *programs, *command;
} servers[] = {
    {"llama-server", "llama-server"},
    {"ollama", "ollama", "serve"},
    {"vllm", "vllm vllm.entrypoints.cli.main", "serve"},
    {"vllm", "vllm.entrypoints.openai.api_server"},
    {"sglang", "sglang", "serve"},
    {"sglang", "sglang.launch_server"},
    {"mlx", "mlx_lm", "server"},
    {"mlx", "mlx_lm.server"},
    {"triton", "tritonserver"},
    {"tgi", "text-generation-launcher"},
    {"trtllm", "trtllm-serve"},
    {"llama-cpp-python", "llama_cpp.server"},
};

/* Balancers, tunnels and the port forwarders of containers. */
static const char FRONTS[] = "nginx haproxy envoy traefik caddy httpd apache2 socat ssh sshd kubectl "
                             "kube-proxy docker-proxy rootlesskit rootlessport slirp4netns pasta conmon "
                             "litellm sglang-router sglang::router sglang_router.launch_router vllm-router";

static tt_span file_name_of(tt_span path) {
    tt_span name = path;
    while (path.len) name = tt_span_cut(&path, '/');
    return name;
}

/* Leaves the program's arguments in `words`. */
static tt_span program_of(tt_span *words) {
    tt_span first = tt_span_cut(words, '\0'), title = first;
    /* One that has rewritten its title, as nginx does, has spaces in place of NULs. */
    if (!tt_span_starts(first, "/")) first = tt_span_cut(&title, ' ');
    tt_span program = file_name_of(first);
    if (tt_span_ends(program, ":")) program.len--;
    if (!tt_span_is_nocase(tt_span_head(program, strlen("python")), "python")) return program;
    do {
        program = tt_span_cut(words, '\0');
    } while (tt_span_starts(program, "-"));
    return file_name_of(program);
}

const char *tt_server_started_by(tt_span command_line) {
    tt_span program = program_of(&command_line), command = tt_span_cut(&command_line, '\0');
    for (size_t i = 0; i < TT_COUNT(servers); i++)
        if (tt_word_list_has(servers[i].programs, program) &&
            (!servers[i].command || tt_span_is(command, servers[i].command)))
            return servers[i].name;
    return NULL;
}

static const char *server_name_of(int pid) {
    tt_buf scratch = {0};
    const char *name = tt_server_started_by(tt_read_command_line(pid, &scratch));
    tt_buf_free(&scratch);
    return name;
}

static bool is_front(int pid) {
    tt_buf scratch = {0};
    tt_span words = tt_read_command_line(pid, &scratch);
    bool is_listed = tt_word_list_has(FRONTS, program_of(&words));
    tt_buf_free(&scratch);
    return is_listed;
}

/* The eldest model server among a process and its ancestors, or 0: Ollama's runner is a part of Ollama. */
static int server_around(int pid) {
    int eldest = 0;
    tt_process_facts facts;
    for (int i = 0; i < MAX_GENERATIONS && pid > 0; i++, pid = facts.parent) {
        if (server_name_of(pid)) eldest = pid;
        if (!tt_read_process(pid, &facts)) break;
    }
    return eldest;
}

bool tt_is_port_of_model_server(int port) {
    return server_around(tt_find_listener(port)) != 0;
}

void tt_add_server_process(tt_server_processes *found, int64_t pid) {
    if (pid <= 0 || pid > INT32_MAX || found->count == TT_MAX_SERVER_PROCESSES) return;
    for (size_t i = 0; i < found->count; i++)
        if (found->items[i].pid == pid) return;
    if (!tt_read_process((int)pid, &(tt_process_facts){0})) return;
    tt_server_process *added = &found->items[found->count++];
    *added = (tt_server_process){.pid = (int)pid};
    tt_list_listening_addresses(added->pid, added->addresses, sizeof added->addresses);
}

typedef struct {
    tt_server_processes *found;
    const char *name; /* or NULL for any */
} server_search;

static void add_if_server(void *context, int pid) {
    server_search *search = context;
    const char *name = server_name_of(pid);
    if (!name || (search->name && strcmp(name, search->name) != 0) || server_around(pid) != pid) return;
    tt_add_server_process(search->found, pid);
}

static bool is_known(const char *name) {
    for (size_t i = 0; i < TT_COUNT(servers); i++)
        if (strcmp(servers[i].name, name) == 0) return true;
    return false;
}

void tt_add_servers_behind(tt_server_processes *found, int port, const char *name) {
    int listener = tt_find_listener(port), server = server_around(listener);
    bool may_serve = listener && !is_front(listener);
    server_search search = {found, is_known(name) ? name : NULL};
    /* Through a tunnel the URL's port says little, and a stranger may hold it here. It may also be
     * the server under another name, so it is watched too. */
    bool may_be_stranger =
        search.name && !(server && tt_span_is(tt_span_of(server_name_of(server)), search.name));
    if (may_serve) tt_add_server_process(found, server ? server : listener);
    if (!may_serve || may_be_stranger) tt_each_pid(add_if_server, &search);
}

void tt_add_server_at(tt_server_processes *found, int port) {
    tt_add_server_process(found, server_around(tt_find_listener(port)));
}

void tt_add_all_servers(tt_server_processes *found) {
    tt_each_pid(add_if_server, &(server_search){found});
}
