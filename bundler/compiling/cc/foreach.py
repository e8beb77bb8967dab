"""The work of llvm-foreach, which runs one command for each line of some lists of files."""

import os
import tempfile
from collections.abc import Sequence
from typing import NamedTuple, Self

from ...system.files import read_file
from .steps import Outcome, Step, run_steps
from .translation import TRANSLATOR, run_translations

_OPTIONS = (
    "in-file-list",
    "in-replace",
    "out-file-list",
    "out-replace",
    "out-ext",
    "out-dir",
    "jobs",
)
_REPEATED = ("in-file-list", "in-replace")


class ForEach(NamedTuple):
    """One llvm-foreach command.

    Attributes:
        command: the tool and its arguments, with the marks in them.
        input_lists: files with the path of one input on each line.
        input_marks: for each list, the text in the command that its paths replace.
        output_list: the file that gets the paths of the outputs.
        output_mark: the text in the command that those replace.
        extension: of the outputs.
        jobs: the number that `-fsycl-max-parallel-link-jobs` states, or None.
    """

    command: Sequence[str]
    input_lists: Sequence[str]
    input_marks: Sequence[str]
    output_list: str
    output_mark: str
    extension: str
    jobs: int | None

    @classmethod
    def parse(cls, arguments: Sequence[str]) -> Self | None:
        """Read the arguments after the program's name. None means that the real tool must run."""
        if "--" not in arguments[:-1]:
            return None
        end = arguments.index("--")
        command = arguments[end + 1 :]
        given: dict[str, list[str]] = {name: [] for name in _OPTIONS}
        for argument in arguments[:end]:
            name, _, value = argument.lstrip("-").partition("=")
            if name not in given or not value or (given[name] and name not in _REPEATED):
                return None
            given[name].append(value)
        lists, marks, output_list, output_mark, extension, _folder, jobs = given.values()
        stated = "".join(jobs) or "0"
        if not (lists and len(lists) == len(marks) and output_list and output_mark):
            return None
        if not (stated.isdecimal() and _stand_once_in_order(marks, output_mark[0], command[1:])):
            return None
        suffix = "".join(extension) or "out"
        return cls(
            command, lists, marks, output_list[0], output_mark[0], suffix, int(stated) or None
        )

    def run(self, jobs: int | None = None, beside: Sequence[Self] = ()) -> Outcome:
        """Run the command for each input as `run_steps` does, and write the list of outputs.

        `beside` has loops of the same tool, as for other targets, whose steps share the cores.
        The outputs are in a new folder beside each list, which the caller removes.
        """
        loops = [self, *beside]
        try:
            steps_of_loops = [loop._steps() for loop in loops]
        except ValueError:
            return Outcome(1, b"", b"llvm-foreach: the lists of inputs differ in length\n")
        steps = [step for steps in steps_of_loops for step in steps]
        tool = os.path.basename(self.command[0])
        translates = tool == TRANSLATOR and all(len(step.inputs) == 1 for step in steps)
        outcome = (run_translations if translates else run_steps)(steps, jobs or self.jobs)
        if not outcome.status:
            for loop, own in zip(loops, steps_of_loops, strict=True):
                with open(loop.output_list, "wb") as file:
                    file.writelines(os.fsencode(step.outputs[0]) + b"\n" for step in own)
        return outcome

    def _steps(self) -> list[Step]:
        """Return a step for each input. Raises `ValueError` if the lists differ in length."""
        lists = [filter(None, read_file(path).splitlines()) for path in self.input_lists]
        beside = os.path.dirname(os.path.abspath(self.output_list))
        folder = tempfile.mkdtemp(prefix="images-", dir=beside)
        return [
            self._step(list(map(os.fsdecode, row)), f"{folder}/{number}.{self.extension}")
            for number, row in enumerate(zip(*lists, strict=True))
        ]

    def _step(self, inputs: Sequence[str], output: str) -> Step:
        paths = dict(zip([*self.input_marks, self.output_mark], [*inputs, output], strict=True))
        command = [self.command[0]]
        for word in self.command[1:]:
            mark = next((mark for mark in paths if mark in word), None)
            command.append(word.replace(mark, paths[mark]) if mark else word)
        return Step(command, inputs, [output])


def _stand_once_in_order(marks: Sequence[str], output_mark: str, words: Sequence[str]) -> bool:
    """Return whether each mark has one word of its own, and those of the inputs are in order.

    llvm-foreach gives the first list to the first mark that it finds, whichever that is.
    """
    places = []
    for mark in (*marks, output_mark):
        if sum(word.count(mark) for word in words) != 1:
            return False
        places.append(next(number for number, word in enumerate(words) if mark in word))
    return len(set(places)) == len(places) and places[:-1] == sorted(places[:-1])
