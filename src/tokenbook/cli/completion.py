"""`tokenbook completion`."""

import sys

import argcomplete

from tokenbook.cli.parser import Arguments, Parser, Run


def completion(parser: Parser) -> Run:
    parser.add_argument("shell", choices=("bash", "zsh", "fish", "powershell"))
    parser.examples(
        (
            'eval "$(tokenbook completion bash)"',
            "in ~/.bashrc; the same with zsh in ~/.zshrc, after compinit",
        ),
        ("tokenbook completion fish | source", "in ~/.config/fish/config.fish"),
        ("tokenbook completion powershell | Out-String | Invoke-Expression", "in $PROFILE"),
    )

    def run(arguments: Arguments) -> None:
        sys.stdout.write(argcomplete.shellcode(["tokenbook"], shell=arguments.shell))

    return run
