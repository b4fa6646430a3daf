"""Counts the kernels and the control flow in the optimized HLO of a training dispatch."""

import collections
import re
from collections.abc import Mapping
from typing import NamedTuple

_COMPUTATION = re.compile(r"^(ENTRY )?%?([\w.-]+) .*\{\n((?: .*\n)*)\}", re.MULTILINE)
_INSTRUCTION = re.compile(r"^ +(?:ROOT )?%?[\w.-]+ = .*? ([a-z][a-z0-9-]*)\((.*)", re.MULTILINE)
_CALLEES = re.compile(
    r"\b(?:body|condition|to_apply|calls|true_computation|false_computation|branch_computations)"
    r"=(\{[^}]*\}|[^\s,]+)"
)
_TRIP_COUNT = re.compile(r'"known_trip_count":\{"n":"(\d+)"')
_OPCODES_WITHOUT_KERNEL = frozenset(
    {"parameter", "constant", "tuple", "get-tuple-element", "bitcast"}
    | {"after-all", "add-dependency", "opt-barrier", "partition-id", "replica-id"}
)


class StepCounts(NamedTuple):
    """The structure of one training step.

    A loop with a static trip count is counted that many times, a dynamic loop for one iteration,
    and a conditional by the maximum over its branches.

    Attributes:
      kernel_count: fusions, library calls, copies and other operations that run on the device.
      dynamic_loop_count: loops whose trip count depends on data.
      conditional_count: branches that depend on data.
      dispatch_kernel_count: the kernels outside the loop over steps, which run once per dispatch.
    """

    kernel_count: int
    dynamic_loop_count: int
    conditional_count: int
    dispatch_kernel_count: int


class _Instruction(NamedTuple):
    opcode: str
    attributes: str

    def get_callees(self) -> list[str]:
        return re.findall(r"[\w.-]+", " ".join(_CALLEES.findall(self.attributes)))


type _Counter = collections.Counter[str]
type _Computations = Mapping[str, list[_Instruction]]


def count_step_operations(hlo: str) -> StepCounts:
    """Returns the counts for one iteration of the loop over steps.

    That loop is the one with the most kernels in the entry computation. Without a loop there, the
    whole entry computation is one step.
    """
    computations, entry = {}, []
    for entry_keyword, name, body in _COMPUTATION.findall(hlo):
        computations[name] = [_Instruction(*match) for match in _INSTRUCTION.findall(body)]
        if entry_keyword:
            entry = computations[name]

    iterations = {
        index: _count_calls(instruction.get_callees(), computations)
        for index, instruction in enumerate(entry)
        if instruction.opcode == "while"
    }
    if iterations:
        step_index = max(iterations, key=lambda index: iterations[index]["kernels"])
        step = iterations[step_index]
        outside = _count_instructions(entry[:step_index] + entry[step_index + 1 :], computations)
    else:
        step, outside = _count_instructions(entry, computations), collections.Counter()
    return StepCounts(step["kernels"], step["loops"], step["conditionals"], outside["kernels"])


def _count_calls(names: list[str], computations: _Computations) -> _Counter:
    instructions = [instruction for name in names for instruction in computations[name]]
    return _count_instructions(instructions, computations)


def _count_instructions(instructions: list[_Instruction], computations: _Computations) -> _Counter:
    total: _Counter = collections.Counter()
    for instruction in instructions:
        total += _count_instruction(instruction, computations)
    return total


def _count_instruction(instruction: _Instruction, computations: _Computations) -> _Counter:
    opcode = instruction.opcode
    if opcode in _OPCODES_WITHOUT_KERNEL or opcode.endswith(("-done", "-update")):
        return collections.Counter()
    if opcode in ("call", "async-start"):
        return _count_calls(instruction.get_callees(), computations)
    if opcode == "conditional":
        maximum: _Counter = collections.Counter()
        for branch in instruction.get_callees():
            maximum |= _count_calls([branch], computations)
        return maximum + collections.Counter(conditionals=1)
    if opcode != "while":
        return collections.Counter(kernels=1)
    if not (trip_count := _TRIP_COUNT.search(instruction.attributes)):
        return _count_calls(instruction.get_callees(), computations) + collections.Counter(loops=1)
    # XLA does not evaluate the condition of a loop whose trip count it knows.
    body = _count_calls(re.findall(r"\bbody=%?([\w.-]+)", instruction.attributes), computations)
    return collections.Counter({key: count * int(trip_count[1]) for key, count in body.items()})
