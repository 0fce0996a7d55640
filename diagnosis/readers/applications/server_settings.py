"""What vLLM, and NIM on top of it, log about the model and their configuration as they start.

Initializing a V1 LLM engine (v0.8.5) with config: model='/models/chat', revision=None, dtype=...
"""

import re
from collections.abc import Iterator

from diagnosis.facts.base import Fact
from diagnosis.facts.serving import ServerSetting
from diagnosis.intake.sections import Section
from diagnosis.readers.registry import reader

_ENGINE = r"LLM engine \(v([\w.+]{1,40})\) with config:"
_SIZES = {
    "weights": r"(?:Model loading|Loading model weights) took ([\d.]{1,12} ?Gi?B)",
    "kv_cache": r"[Aa]vailable KV cache memory(?:: | \()([\d.]{1,12} GiB)",
}
_SETTING = re.compile(
    r"[ ,](model|revision|dtype|max_seq_len|tensor_parallel_size|pipeline_parallel_size"
    r"|quantization|kv_cache_dtype)='?([^\s,']{1,200})"
)


@reader("server-settings", anchor="|".join([_ENGINE, *_SIZES.values()]), is_log=True)
def read(section: Section) -> Iterator[Fact]:
    seen: set[tuple[str, str]] = set()
    for line in section.filled:
        found = [
            (name, size[1])
            for name, words in _SIZES.items()
            if (size := re.search(words, line.text))
        ]
        if engine := re.search(_ENGINE, line.text):
            # Later settings of the same name belong to a draft model.
            settings = dict(reversed(_SETTING.findall(line.text)))
            found += [("runtime", f"vLLM {engine[1]}"), *settings.items()]
        for name, value in found:
            if value != "None" and (name, value) not in seen:
                seen.add((name, value))
                yield ServerSetting(name=name, value=value, **section.at(line))
