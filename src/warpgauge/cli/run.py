"""`warpgauge run`."""

import contextlib
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer.core import TyperCommand

from warpgauge.cli.html_option import HtmlFile, check_page, writing_page
from warpgauge.cli.launch_options import takes_options
from warpgauge.report.as_json import to_json

if TYPE_CHECKING:
    from warpgauge.programs.run.records import ProgramPrediction

EPILOG = """This RUNS your program's host code, with your rights. Only the GPU is stood in for.
The program is stopped before it reads a result that was not computed.

\b
Examples:
  warpgauge run app.cu -- 1024 input.txt
  warpgauge run main.cpp kernels.cu -I include -o captures
  warpgauge run train.py --gpu h200 --timing-only
  warpgauge run --gpu h200 -- build/app 1024"""


class Command(TyperCommand):
    """Keeps what follows -- for the program."""

    def parse_args(self, ctx: typer.Context, args: list[str]) -> list[str]:  # type: ignore[override]
        end = args.index("--") if "--" in args else len(args)
        ctx.meta["arguments"] = args[end + 1 :]
        return super().parse_args(ctx, args[: end + 1])  # with the --, since no words at all ask for the help


@takes_options("defines", "includes", "nvcc_flags", "compile_commands", "gpu", "what_if")
def run(
    options: dict[str, Any],
    context: typer.Context,
    files: Annotated[
        list[Path] | None,
        typer.Argument(
            metavar="FILE... [-- ARGS...] | -- COMMAND...", help="Sources, an executable, a Python script or a command."
        ),
    ] = None,
    budget: Annotated[
        str | None,
        typer.Option(metavar="COUNT", help="The most work for results, in warp instructions. [default: 7e10]"),
    ] = None,
    timing_only: Annotated[
        bool,
        typer.Option("--timing-only", help="Go on with values that were not computed. The output then means nothing."),
    ] = False,
    max_launches: Annotated[int | None, typer.Option(metavar="COUNT", help="Stop the program after this many.")] = None,
    output: Annotated[
        Path | None, typer.Option("-o", "--output", metavar="DIR", help="Save the launches there as captures.")
    ] = None,
    no_advice: Annotated[bool, typer.Option("--no-advice", help="Leave out the advice, which is quicker.")] = False,
    html: HtmlFile = None,
    as_json: Annotated[
        bool, typer.Option("--json", help="Print one JSON object. The program's output goes to standard error.")
    ] = False,
) -> None:
    """Run a program without a GPU, and predict all its kernels and copies."""
    from warpgauge.programs.run import api
    from warpgauge.report.progress import ResultsProgress

    check_page(html, output, *context.meta["arguments"])
    with contextlib.closing(ResultsProgress()) as bar:
        result = api.run(
            files or (),
            context.meta["arguments"],
            **options,
            budget=budget,
            timing_only=timing_only,
            max_launches=max_launches,
            output=output,
            advice=not no_advice,
            stdout=sys.stderr.fileno() if as_json else None,
            progress=bar.tell,
        )
    show_program(result, as_json, html)
    raise typer.Exit(result.status)


def show_program(result: "ProgramPrediction", as_json: bool, html: Path | None) -> None:
    with writing_page(html, "program", result):
        if as_json:
            print(to_json(result))
        else:
            from warpgauge.report.program import print_program

            print_program(result)
