"""The slowest of a seeded fuzz of 1 MB texts, for the parser and for the claim reader.

python -m benchmarks.reading [TEXTS]
"""

import sys
import time

from aml_compact_pipeline.answers.parser import parse_answer
from aml_compact_pipeline.diagnosis.claims import ClaimReader
from aml_compact_pipeline_tests.scoring.hostile import hostile

TYPOLOGIES = ["fan-out", "fan-in", "cycle", "stack"]
READERS = {
    "parser": lambda text: parse_answer(text, TYPOLOGIES),
    "claim reader": ClaimReader(["A1", "A2"], ["Euro", "US Dollar"]).read,
}


def main(texts):
    seconds = {name: [] for name in READERS}
    for seed in range(texts):
        text = hostile(seed, 1_000_000)
        for name, read in READERS.items():
            start = time.process_time()
            read(text)
            seconds[name].append((time.process_time() - start, seed, text[-30:]))
    for name, times in seconds.items():
        print(f"{name}: {texts} texts, mean {sum(each[0] for each in times) / texts:.2f} s of CPU. Slowest:")
        for taken, seed, ending in sorted(times, reverse=True)[:4]:
            print(f"  {taken:.2f} s, seed {seed}, ending {ending!a}")


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 120)
