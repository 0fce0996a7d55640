"""Finds a budget's inputs in logs, launch commands, manifests and nvidia-smi's output."""

import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from fractions import Fraction
from typing import Any

import re2

from diagnosis.analyses.bad_input import BadInput
from diagnosis.analyses.budget.wording import LABELS

# What lies between a name and its value: on one line, in a list, or in a pod's `env`.
_BETWEEN = r"""["']?(?:\s+value:|[ \t]*[=:,]|[ \t]*\\?\r?\n[ \t]*(?:- )?|[ \t])[ \t]*["']?"""


def _option(names: str, value: str) -> str:
    """As a flag, a keyword argument, a variable, or a key in JSON or YAML.

    The name must be whole, because VLLM_ALLOW_LONG_MAX_MODEL_LEN=1 is no length.
    """
    name = rf"(?:--|vllm_|nim_|option_)?(?:{names.replace('_', '[-_ ]?')})"
    return rf"(?:^|[^\w-]){name}{_BETWEEN}({value})"


def _flag(flags: str, value: str) -> str:
    return rf"""(?:^|[\s"'\[])(?-i:{flags}){_BETWEEN}({value})"""


_SIZE = r"\d{1,6}(?:\.\d{1,3})? ?[GM]iB"
# The whole of a number, however it is written, so that no part of one is taken for it.
_NUMBER = r"\d{1,3}(?:,\d{3})+\b|\.?\d\w*(?:\.\w+)*(?: ?(?:\*\*?|<<|//?|\+) ?\d+)*"
_VARIABLE = r"""\$[^\s"',]+"""
_NO_WINDOW = "disable_sliding_window|disable_hybrid_kv_cache_manager"
_WORD = r"[a-z][\w-]*"
_DTYPE = r"(?:torch\.)?(?:b?float(?:16|32)?|half|auto)\b"
_QUANTISATIONS = {
    **dict.fromkeys(("awq", "awq_marlin", "gptq", "gptq_marlin", "moe_wna16"), "int4"),
    **dict.fromkeys(("bitsandbytes", "bitsandbytes_nf4", "bitsandbytes_fp4"), "int4"),
    **dict.fromkeys(("fp8", "fbgemm_fp8", "w8a8_fp8"), "fp8"),
    **dict.fromkeys(("eetq", "w8a8_int8"), "int8"),
    "mxfp4": "mxfp4",
    "modelopt_fp4": "nvfp4",
    "none": "",
    "null": "",
}
_METHOD = "|".join(name.replace("_", "[-_]") for name in _QUANTISATIONS)
_OTHER_METHOD = (
    "compressed[-_]tensors|gguf|modelopt|quark|torchao|marlin|hqq|aqlm|exl2|experts_int8"
)
# Any tensor has a dtype, so one counts only on a line that sets the server up.
_SETS_UP = re.compile(
    rb"--dtype|casting|^\W*(?:name: |export )?(?:vllm_)?dtype\W+(?:value\W+)?[\w.]+[^\w)]*$"
    rb"|LLM engine|LLM\(|Args\(|(?:args|config): |\bmodel=|max_(?:seq|model)_len[=':]",
    re.IGNORECASE,
)
# How much of a long line is looked at, on each side of a setting.
_REACH = 2000
# What stands before a setting that is only mentioned: in a comment, in advice, in a search, or
# for the draft model.
_ONLY_MENTIONED = re.compile(
    rb"""^[ \t]*#[\s"'-]*$|(?:--\w|=|: )[^#=]*\s#\s"""
    rb"|(?:^|\s)(?:try|consider|hint|e\.g\.|for example)[ :,]|\bgrep [^|;]*$"
    rb"|speculative.config\W{1,6}\{[^}]*$",
    re.IGNORECASE,
)
# A line that starts the server. A bare `#` before it may be a comment, so it is no prompt here.
_LAUNCH = re2.compile(
    rb"(?m)^(?:[^\s#][^\n#]{0,80}[$#] |\$ )?[ \t]*(?:\w+=\S+ )*"
    rb"(?:vllm serve (?:[^-\s]|--[^h])|python[\d.]* -m (?:vllm\.entrypoints|sglang\.launch))"
)


def _count(text: str) -> str:
    if not re.fullmatch(r"[1-9](?:[_,]?\d){0,8}", text):
        raise BadInput(f"`{text}` is not a whole number from 1 up.")
    return re.sub("[_,]", "", text)


def _length(text: str) -> str:
    """As vLLM reads it: 32k is 32,000 and 32K is 32,768."""
    if text.lower() in ("auto", "-1"):
        raise BadInput("The server was left to choose the length.")
    if not (found := re.fullmatch(r"(\d{1,6}(?:\.\d{1,6})?)([kKmM])", text)):
        return _count(text)
    tokens = Fraction(found[1]) * {"k": 10**3, "m": 10**6, "K": 2**10, "M": 2**20}[found[2]]
    if found[2].isupper() and "." in found[1]:
        raise BadInput(
            f"vLLM refuses `{text}`, as it takes no decimals before a capital {found[2]}. "
            f"If {int(tokens):,} tokens were meant, type that."
        )
    return _count(str(int(tokens)))


def _reserve(text: str) -> str:
    if not (re.fullmatch(r"\d?\.?\d{1,20}", text) and 0 < float(text) <= 1):
        raise BadInput(f"`{text}` is not a share of the GPU's memory from 0 to 1.")
    return f"{round(100 - 100 * float(text), 2):g}%"


def _dtype(text: str) -> str:
    names = {"float32": "fp32", "float": "fp32", "bfloat16": "bf16", "float16": "fp16"}
    return (names | {"half": "fp16"}).get(text.lower().removeprefix("torch."), "")


def _quantisation(text: str) -> str:
    if (found := _QUANTISATIONS.get(text.lower().replace("-", "_"))) is None:
        raise BadInput(f"`{text}` does not say how many bits a weight has.")
    return found


def _kv_format(text: str) -> str:
    return "fp8" if text.lower().startswith("fp8") else _dtype(text)


def _not_covered(neutral: int, what: str) -> Callable[[str], str]:
    def read(text: str) -> str:
        if re.fullmatch(rf"{neutral}(\.0*)?", text):
            return ""
        raise BadInput(f"The server {what}, so each GPU needs less than this budget shows.")

    return read


def _fixed_cache(_: str) -> str:
    raise BadInput("The server's cache has a set size, so it may hold less than this budget shows.")


def _whole_cache(text: str) -> str:
    if text.lower() in ("false", "0"):
        return ""
    raise BadInput(
        "The server keeps the tokens that leave a sliding window, so a model with one needs more "
        "than this budget shows."
    )


def _variable(text: str) -> str:
    raise BadInput(f"The shell works out `{text}`, and the evidence does not show the result.")


@dataclass(frozen=True)
class _Setting:
    name: str
    # Gives the form's value, or "" for the default. Raises BadInput if there is none to give.
    read: Callable[[str], str]
    pattern: Any


def _setting(name: str, read: Callable[[str], str], *forms: str) -> _Setting:
    return _Setting(name, read, re2.compile(f"(?im){'|'.join(forms)}".encode()))


def _size(text: str) -> str:
    return text.replace(" ", "")


# Of the entries with one name, the first that has a value wins: so a quantisation beats the
# dtype that the model computes in.
_SETTINGS = (
    _setting("gpu_memory", _size, rf"total capacit?y of ({_SIZE})", rf"({_SIZE}) total capacity"),
    _setting("gpu_memory", _size, rf"Free memory on device [^(\n]*\([\d.]+/({_SIZE})\)"),
    _setting("gpu_memory", _size, rf"total_gpu_memory[ =]\(?({_SIZE})"),
    _setting(
        "context",
        _length,
        rf"(?:max seq len|User-specified max_model_len) \(({_NUMBER})\)",
        _option("max_model_len|max_seq_len", rf"{_NUMBER}|auto\b|-1\b"),
    ),
    _setting("context", _length, _option("context_length|ctx_size", _NUMBER)),
    _setting("context", _length, _option("max_total_tokens", _NUMBER)),
    _setting("concurrency", _count, _option("max_num_seqs|max_running_requests", _NUMBER)),
    _setting(
        "tensor_parallel",
        _count,
        _option("tensor_parallel_size|tp_size|num_shard", _NUMBER),
        _flag("--?tp|--tensor[-_]parallel", _NUMBER),
    ),
    _setting("reserve", _reserve, _option("gpu_memory_utilization|mem_fraction_static", _NUMBER)),
    _setting("kv_format", _kv_format, _option("kv_cache_dtype", rf"fp8\w*|{_DTYPE}")),
    _setting(
        "weight_format",
        _quantisation,
        _option("quantization|quantize", rf"(?:{_METHOD}|{_OTHER_METHOD})\b"),
        _flag("-q", rf"(?:{_METHOD}|{_OTHER_METHOD})\b"),
        _flag("--quantization", _WORD),
    ),
    _setting(
        "weight_format", _dtype, _option("dtype", _DTYPE), rf"casting torch\.\w+ to ({_DTYPE})"
    ),
    _setting(
        "pipeline_parallel",
        _not_covered(1, "spreads the layers over several GPUs"),
        _option("pipeline_parallel_size|pp_size", _NUMBER),
        _flag("-pp", _NUMBER),
    ),
    _setting(
        "offload",
        _not_covered(0, "keeps some weights in the host's memory"),
        _option("cpu_offload_gb", _NUMBER),
    ),
    _setting(
        "context_parallel",
        _not_covered(1, "spreads each request's cache over several GPUs"),
        _option("decode_context_parallel_size", _NUMBER),
        _flag("-dcp", _NUMBER),
    ),
    _setting(
        "fixed_cache",
        _fixed_cache,
        _flag("--kv-cache-memory(?:-bytes)?|--num-gpu-blocks-override", _NUMBER),
    ),
    _setting(
        "whole_cache",
        _whole_cache,
        _option(_NO_WINDOW, r"(?:true|false|[01])\b"),
        rf"""(?:^|[\s"'\[])(--(?:{_NO_WINDOW.replace("_", "[-_]")}))(?:$|[\s"',\]])""",
    ),
    _setting("context", _variable, _option("max_model_len|context_length", _VARIABLE)),
    _setting("concurrency", _variable, _option("max_num_seqs", _VARIABLE)),
    _setting("reserve", _variable, _option("gpu_memory_utilization", _VARIABLE)),
    _setting(
        "tensor_parallel",
        _variable,
        _option("tensor_parallel_size", _VARIABLE),
        _flag("--?tp", _VARIABLE),
    ),
)
_NAMES = {label: name for name, label in LABELS.items()}


@dataclass(frozen=True)
class Stated:
    value: str
    file: str
    line: int
    # Why the setting gives no value.
    problem: str = ""


def stated_in(parts: Iterable[tuple[str, int, str]]) -> dict[str, Stated]:
    """Each part is a file's name, a line number and the text from there. A later one wins."""
    found: dict[_Setting, Stated] = {}
    for file, first, text in parts:
        data = text.encode()
        launches = [each.start() for each in _LAUNCH.finditer(data)]
        for setting in _SETTINGS:
            matches = reversed(list(setting.pattern.finditer(data)))
            if match := next((e for e in matches if _is_meant(setting, e, launches)), None):
                line = first + data.count(b"\n", 0, match.end())
                try:
                    value = setting.read(match[match.lastindex].decode()[:40])
                    found[setting] = Stated(value, file, line)
                except BadInput as error:
                    found[setting] = Stated("", file, line, str(error))
    given = ((each.name, found[each]) for each in reversed(_SETTINGS) if each in found)
    return {name: stated for name, stated in given if stated.value or stated.problem}


def _is_meant(setting: _Setting, match: Any, launches: list[int]) -> bool:
    """`launches` are the places in the text at which the server is started."""
    data, name_at = match.string, match.start() + 1
    before = data[max(0, name_at - _REACH) : name_at].rpartition(b"\n")[2]
    if setting.name == "gpu_memory":
        return True
    # Beside a real command, a line that starts with # is a comment, and not root's prompt.
    if _ONLY_MENTIONED.search(before) or (launches and before.lstrip().startswith(b"#")):
        return False
    # A flag that the last launch leaves out is back at its default. A variable stays exported.
    if launches and launches[0] <= name_at < launches[-1] and b"export " not in before:
        return False
    if setting.read is _dtype:
        after = data[match.end() : match.end() + _REACH].partition(b"\n")[0]
        return bool(_SETS_UP.search(before + data[name_at : match.end()] + after))
    # In TGI this is the length of one request, but in SGLang the size of the whole cache.
    return not (re.search(rb"(?i)total.?tokens", match[0]) and b"sglang" in data)


def chosen_in(assumptions: str) -> Iterator[tuple[str, str]]:
    """The inputs of an earlier budget, apart from those that nobody stated."""
    for label, value, source in re.findall(r"^([^:\n]+): (.+?) \((.+)\)$", assumptions, re.M):
        if label in _NAMES and source not in ("default", "config"):
            yield _NAMES[label], value
