"""The man page and the completions, in the real groff and shells, against what --help says."""

import os
import re
import subprocess

import pytest
from client import PATIENCE_S, tool

# A widget that only a terminal can call, so this one types into a second zsh and prints what it is offered.
ZSH_TYPIST = r"""
cat >setup <<'END'
autoload -U compinit; compinit -D -u; source ./script
compadd() {
    local -a found
    [[ " $* " == *" -"[OAD]" "* ]] || { builtin compadd -O found "$@"; print -l -- $found >>offers }
    builtin compadd "$@"
}
leave() { zle complete-word; BUFFER=exit; zle accept-line }
zle -N leave; bindkey '^I' leave
END
zmodload zsh/zpty
zpty shell zsh -f -i
zpty -w shell 'source ./setup'
zpty -w shell $1$'\t'
while zpty -r shell line; do :; done
cat offers
"""


@pytest.fixture
def options(tokentail):
    """Each command's long options."""
    commands = re.findall(r"^  ([a-z]+) +[A-Z]", tokentail("--help").stdout, re.M)
    assert {"run", "completion"} < set(commands)
    return {
        name: set(re.findall(r"^  (?:-\w, )?(--[\w-]+)", tokentail(name, "--help").stdout, re.M))
        for name in commands
    }


def offers(tokentail, shell, line):
    (tokentail.folder / "script").write_text(tokentail("completion", f"/bin/{shell}").stdout)
    (tokentail.folder / "offers").unlink(missing_ok=True)
    words = line.split(" ")
    arguments = {
        "bash": [
            f"source ./script; COMP_WORDS=({line}); COMP_CWORD={len(words) - 1}; _tokentail; "
            'printf "%s\\n" "${COMPREPLY[@]}"'
        ],
        "fish": [f"source ./script; complete -C '{line}'"],
        "zsh": [ZSH_TYPIST, "typist", line],
    }[shell]
    home = {"HOME": str(tokentail.folder), "TERM": "dumb"}
    done = subprocess.run(
        [tool(shell), "-c", *arguments],
        cwd=tokentail.folder,
        env=os.environ | home,
        capture_output=True,
        text=True,
        timeout=PATIENCE_S,
    )
    assert done.stderr == ""
    return {offer.split("\t")[0].rstrip("=") for offer in done.stdout.splitlines() if offer}


@pytest.mark.parametrize("shell", ["bash", "zsh", "fish"])
def test_a_shell_offers_each_command_and_its_own_options(tokentail, options, shell):
    assert offers(tokentail, shell, "tokentail s") == {name for name in options if name.startswith("s")}
    for command in ("run", "sim", "proxy", "compare"):
        assert offers(tokentail, shell, f"tokentail {command} --") == options[command] | {"--help"}


@pytest.mark.parametrize("shell", ["bash", "zsh", "fish"])
def test_a_shell_offers_the_names_that_a_value_can_take(tokentail, shell):
    for line, names in {
        "run oll": {"ollama"},
        "run --scenario ag": {"agent"},
        "run --arrivals po": {"poisson"},
        "check --budget mlperf-ser": {"mlperf-server"},
        "check --format ju": {"junit"},
        "completion z": {"zsh"},
    }.items():
        assert offers(tokentail, shell, f"tokentail {line}") == names


def test_an_unknown_shell_is_refused(tokentail):
    done = tokentail("completion", "tcsh")
    assert (done.returncode, done.stdout) == (2, "") and "bash, zsh or fish" in done.stderr


def test_the_man_page_sets_cleanly_and_its_examples_can_be_pasted(tokentail, options):
    command = [tool("groff"), "-man", "-ww", "-Tutf8", "-P-cbou", "-rLL=200n"]
    page = subprocess.run(command, input=tokentail("manual").stdout, capture_output=True, text=True)
    assert (page.returncode, page.stderr) == (0, "")
    for name, flags in options.items():
        text = tokentail(name, "--help").stdout
        examples = text.partition("Examples:\n")[2].partition("\nUsage:")[0].splitlines()
        assert examples, name
        assert [word for word in [*examples, *flags] if word not in page.stdout] == []
