"""The command: runs the rows and prints a Markdown table as they finish."""

import os
import sys
import tempfile

import cyclopts

import reid_engine  # noqa: F401  # before PyTorch, whose threads it sets up
from benchmarks.harness import measure
from benchmarks.rows import all_rows
from reid_engine.data.catalog import open_dataset
from reid_engine.errors import unknown_name
from reid_engine.hardware import describe_device, pick_device


def main(*rows: str, dataset: str = "demo-target", device: str = "auto", weights: str = "", repeats: int = 3) -> None:
    """Times each row beside its peer, on Linux. Torchreid must be installed for the rows that use it.

    Parameters
    ----------
    rows
        Which to run. By default all.
    dataset
        Labelled images for the rows that read files.
    weights
        A safetensors file of a ResNet-50 to embed with, in place of the hub's.
    """
    chosen = pick_device(device)
    located = dataset if dataset.startswith("demo-") else open_dataset(dataset).reference
    known, agreed = all_rows(located, chosen.type, weights), True
    if unknown := [name for name in rows if name not in known]:
        raise unknown_name("row", unknown[0], known)
    print(f"{describe_device(chosen)}; medians of {repeats}\n")
    print("| Row | Work | Ours | Beside | Theirs | Their time / ours | Added memory, ours and theirs | Results |")
    print("|---" * 8 + "|")
    with tempfile.TemporaryDirectory() as os.environ["REID_HOME"]:  # the user's cache is neither used nor cleared
        for name in rows or known:
            row = known[name]()
            mine, *others = timings = measure(row, repeats)
            fine, verdict = row.agreement(*(timing.result for timing in timings))
            agreed &= fine
            beside = [f"{o.note} | {o.seconds:.2f} s | {o.seconds / mine.seconds:.2f}" for o in others] or [" | | "]
            memory = ", ".join(f"{timing.added_bytes / 1e9:.2f} GB" for timing in timings)
            own = f"{mine.seconds:.2f} s" + f" ({mine.note})" * bool(mine.note)
            print(
                f"| {name} | {row.title} | {own} | {beside[0]} | {memory} | {'DIFFER: ' * (not fine)}{verdict} |",
                flush=True,
            )
    sys.exit(not agreed)


cyclopts.run(main)
