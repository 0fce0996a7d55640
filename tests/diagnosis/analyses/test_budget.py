"""The budget against what vLLM does, and the settings that it reads from evidence."""

import json
import random
from dataclasses import replace

import pytest

from diagnosis.analyses.bad_input import BadInput
from diagnosis.analyses.budget import wording
from diagnosis.analyses.budget.model import WEIGHT_BITS, Figures, describe_model
from diagnosis.analyses.budget.plan import Load, plan
from diagnosis.workload_files.budget_settings import stated_in
from tests.diagnosis.support import PUBLIC, needs_public
from tests.support.workloads import CONFIG

LLAMA = json.loads(CONFIG)
TEN_KV_HEADS = LLAMA | {"hidden_size": 5120, "num_attention_heads": 40, "num_key_value_heads": 10}
LOAD = Load("24GiB", 8192, 4)


def budget(config, typed=None, **load):
    return plan(describe_model(config, typed or Figures()), replace(LOAD, **load))


def test_advice_keeps_to_a_number_of_gpus_that_shares_the_kv_heads():
    def advised(concurrency):
        found = budget(TEN_KV_HEADS, concurrency=concurrency).alternatives()
        return [each for each in found if each.startswith("Tensor")]

    assert advised(10) == ["Tensor parallelism over 2 such GPUs"]
    assert advised(30) == []


@pytest.mark.parametrize(
    ("config", "typed"),
    [
        (TEN_KV_HEADS, Figures()),
        (TEN_KV_HEADS | {"model_type": "other"}, Figures("14B", kv_per_token="204800")),
        (None, Figures("14B", layers=40, kv_heads=10, head_dim=128, weight_format="bf16")),
    ],
)
def test_kv_heads_that_cannot_be_shared_are_refused(config, typed):
    with pytest.raises(BadInput, match="10 KV heads cannot be shared equally among 4 GPUs"):
        budget(config, typed, tensor_parallel=4)
    assert budget(config, typed, tensor_parallel=20).kv == budget(config, typed).kv // 10


@pytest.mark.parametrize(
    ("dtype", "typed", "shown", "width"),
    [
        ("float32", "", "bf16 (default)", 2),
        (None, "", "bf16 (default)", 2),
        ("float16", "", "fp16 (config)", 2),
        ("float32", "fp32", "fp32 (typed)", 4),
    ],
)
def test_the_weights_are_as_wide_as_the_server_loads_them(dtype, typed, shown, width):
    figures = Figures(weight_format=typed)
    found = budget(LLAMA | {"torch_dtype": dtype}, figures)
    assert found.weights == width * found.model.parameters.total
    assert found.model.kv_bytes(1) == width * 65_536
    assert f"Weight format: {shown}" in map(str, wording.assumptions(found, figures))


@needs_public
@pytest.mark.parametrize("gpus", [1, 2])
def test_typing_back_a_figure_that_is_shown_changes_nothing(gpus):
    files = list((PUBLIC / "hf-config").glob("*.json"))
    assert files
    for file in files:
        config = json.loads(file.read_text())
        first = budget(config, tensor_parallel=gpus)
        shown = dict(wording.figures(first))
        count = shown["Parameters"].partition(" stored")[0]
        for typed in Figures(parameters=count), Figures(kv_per_token=shown["KV per token"]):
            assert budget(config, typed, tensor_parallel=gpus).spare == first.spare
        near = Figures(parameters=str(first.model.parameters.total + 10**6))
        assert 0 < budget(config, near).weights - budget(config).weights <= 2 * 10**6


def test_a_typed_count_leaves_the_embeddings_and_a_vision_tower_unquantised():
    awq = {"quantization_config": {"quant_method": "awq", "bits": 4}}
    text = budget(LLAMA | awq)
    count = text.model.parameters.total
    unknown = budget(LLAMA | awq | {"model_type": "x"}, Figures(str(count), kv_per_token="9"))
    seeing = budget({"text_config": LLAMA} | awq, Figures(str(count + 10**9)))
    assert (unknown.weights, seeing.weights) == (text.weights, text.weights + 2 * 10**9)


@pytest.mark.parametrize(
    ("rope", "limit"),
    [
        (None, 8192),
        ({"rope_type": "llama3", "factor": 8.0, "original_max_position_embeddings": 1024}, 8192),
        ({"type": "linear", "factor": 2.0}, 16384),
        ({"rope_type": "yarn", "factor": 4.0, "original_max_position_embeddings": 4096}, 16384),
    ],
)
def test_a_context_beyond_the_models_limit_does_not_fit(rope, limit):
    config = LLAMA | {"max_position_embeddings": 8192, "rope_scaling": rope}
    assert budget(config, gpu_memory="80GiB", context=limit).fits
    over = budget(config, gpu_memory="80GiB", context=limit + 1)
    assert (over.fits, over.max_concurrency, over.max_context) == (False, 0, limit)
    assert over.alternatives() == [f"{limit:,} tokens at a concurrency of 4"]
    assert f"at most {limit:,} tokens" in wording.verdict(over)
    small = budget(config, gpu_memory="12GiB", context=limit + 1).alternatives()
    assert small
    assert all(each.endswith(f"within {limit:,} tokens") for each in small)


@pytest.mark.parametrize("seed", range(20))
def test_a_budget_never_gets_easier_with_more_load(seed):
    chance, answers = random.Random(seed), set()
    for _ in range(40):
        config = LLAMA | {
            "model_type": chance.choice(["llama", "gemma2", "gpt_oss"]),
            "head_dim": chance.choice([64, 128]),
            "num_hidden_layers": chance.randint(2, 48),
            "num_key_value_heads": chance.choice([1, 2, 8, 32]),
            "sliding_window": chance.choice([None, 128, 4096]),
            "max_position_embeddings": chance.choice([None, 8192, 131072]),
        }
        config |= chance.choice([{}, {"num_local_experts": 4, "num_experts_per_tok": 2}])
        typed = Figures(
            weight_format=chance.choice(list(WEIGHT_BITS)),
            kv_per_token=chance.choice(["", "", "1", "70001"]),
        )
        load = {
            "gpu_memory": f"{chance.randint(8, 141)}GiB",
            "tensor_parallel": chance.choice([1, 2, 4, 8]),
            "context": int(2 ** chance.uniform(0, 17)),
            "concurrency": int(2 ** chance.uniform(0, 8)),
        }
        light = budget(config, typed, **load)
        answers.add(light.fits)
        assert light.fits == (load["concurrency"] <= light.max_concurrency)
        assert light.fits == (load["context"] <= light.max_context)
        for name in ("context", "concurrency"):
            more = load[name] + chance.choice([1, load[name], 10**5])
            heavy = budget(config, typed, **load | {name: more})
            for measure in ("fits", "spare", "max_concurrency", "max_context"):
                assert getattr(heavy, measure) <= getattr(light, measure)
    assert answers == {True, False}


ENGINE = "INFO Initializing a V1 LLM engine (v0.10.1) with config: model='m', speculative_config=None, dtype=torch.{}, max_seq_len=4096, tensor_parallel_size=1, pipeline_parallel_size=1, quantization={}, kv_cache_dtype=auto, max_seq_len_to_capture=8192"
AT_START = {"context": "4096", "tensor_parallel": "1"}


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("vllm serve m --max-model-len 32k -tp 2 --quantization awq", {"context": "32000", "tensor_parallel": "2", "weight_format": "int4"}),
        ("vllm serve m --max_model_len=32K -tp=4 -q fp8 --dtype half", {"context": "32768", "tensor_parallel": "4", "weight_format": "fp8"}),
        ("vllm serve m \\\n  --max-model-len 25.6k \\\n  --tensor-parallel 2 --dtype float", {"context": "25600", "tensor_parallel": "2", "weight_format": "fp32"}),
        ("--gpu-memory-utilization .85 --kv-cache-dtype fp8_e5m2", {"reserve": "15%", "kv_format": "fp8"}),
        ("gpu_memory_utilization=1.0, max_model_len=32_768", {"reserve": "0%", "context": "32768"}),
        ("Using max model len 1M.", {"context": "1048576"}),
        ('args: ["--max-model-len", "8192", "-tp", "2"]', {"context": "8192", "tensor_parallel": "2"}),
        ('  - --max-model-len\n  - "8192"\n  - --dtype\n  - float32', {"context": "8192", "weight_format": "fp32"}),
        ("    Args:\n      --max-num-seqs\n      16\n    NIM_MAX_MODEL_LEN:   8,192", {"concurrency": "16", "context": "8192"}),
        ('- name: MAX_MODEL_LEN\n  value: "8192"\ntensorParallelSize: 2\ndtype: bfloat16', {"context": "8192", "tensor_parallel": "2", "weight_format": "bf16"}),
        (ENGINE.format("float32", None), AT_START | {"weight_format": "fp32"}),
        (ENGINE.format("float16", "awq_marlin"), AT_START | {"weight_format": "int4"}),
        ("INFO Downcasting torch.float32 to torch.bfloat16.", {"weight_format": "bf16"}),
        # The last start counts, even where it went back to a default.
        ("-tp 2 -q awq --kv-cache-dtype fp8\n" + ENGINE.format("bfloat16", None), AT_START | {"weight_format": "bf16"}),
        ("max seq len (131072)\n--max-model-len 4096", {"context": "4096"}),
        ("--max-model-len 4096\n  # --max-model-len 9000", {"context": "4096"}),
        ("python -m sglang.launch_server --tp 2 --max-total-tokens 400000", {"tensor_parallel": "2"}),
        ("text-generation-launcher --max-total-tokens 4096 --quantize eetq", {"context": "4096", "weight_format": "int8"}),
        ("set the env var VLLM_ALLOW_LONG_MAX_MODEL_LEN=1.", {}),
        ("{'draft_tensor_parallel_size': 1, 'speculative_max_model_len': 64}", {}),
        ("  x = torch.zeros(config.size, dtype=torch.float32)\n       dtype=torch.float32)", {}),
        ("pip install -q vllm; nvidia-smi -q; ss -tp; --dtype auto", {}),
        ("vllm serve m --max-model-len 4096\n# vllm serve m --max-model-len 9000 -tp 8", {"context": "4096"}),
        ("# vllm serve m --max-model-len 4096", {"context": "4096"}),
        ("gpu-1:~ # vllm serve m --max-model-len 4096  # was --max-model-len 9000", {"context": "4096"}),
        ("--max-model-len 4096\nHint: try --max-model-len 512 or -tp 2", {"context": "4096"}),
        ("""--max-model-len 4096 --speculative-config '{"max_model_len": 64}' -tp 2""", {"context": "4096", "tensor_parallel": "2"}),
        ("--dtype float32 | grep -q awq", {"weight_format": "fp32"}),
        ("export MAX_MODEL_LEN=4096\nvllm serve m --max-model-len $MAX_MODEL_LEN", {"context": "4096"}),
        ("$ vllm serve m -tp 2 -q awq\na total capacity of 24 GiB\n$ vllm serve m --max-model-len 4096\n$ vllm serve --help", {"gpu_memory": "24GiB", "context": "4096"}),
    ],
)  # fmt: skip
def test_settings_are_read_as_the_server_reads_them(text, expected):
    assert {name: each.value for name, each in stated_in([("f", 1, text)]).items()} == expected


@pytest.mark.parametrize(
    ("option", "why"),
    [
        ("--max-model-len 8.5K", "vLLM refuses `8.5K`"),
        ("--max-model-len 1e5", "not a whole number"),
        ("--max-model-len auto", "left to choose"),
        ("--max-num-seqs 1k", "not a whole number"),
        ("--gpu-memory-utilization 90", "from 0 to 1"),
        ("--quantization gguf --dtype half", "how many bits"),
        ("max_model_len=32*1024", "`32*1024` is not a whole number"),
        ("max_model_len=2 ** 15", "not a whole number"),
        ("-tp ${TP:-2}", "The shell works out `${TP:-2}`"),
        ("--kv-cache-memory-bytes 2G", "has a set size"),
        ("-dcp 2", "each request's cache"),
        ("-pp 2", "spreads the layers"),
        ("--cpu-offload-gb 10", "host's memory"),
        ("--disable-sliding-window", "leave a sliding window"),
        ("--disable-hybrid-kv-cache-manager --port 80", "leave a sliding window"),
        ("non-default args: {'disable_sliding_window': True}", "leave a sliding window"),
    ],
)
def test_a_setting_that_gives_no_value_says_why(option, why):
    [found] = stated_in([("f", 1, f"$ vllm serve m \\\n{option}\n")]).values()
    assert (found.value, found.line) == ("", 2)
    assert why in found.problem


@pytest.mark.parametrize(
    "text",
    [
        "Namespace(disable_sliding_window=False)",
        "vllm serve m --no-disable-sliding-window",
        "vllm serve m --disable-sliding-window false",
    ],
)
def test_a_sliding_window_that_stays_on_is_not_mentioned(text):
    assert stated_in([("f", 1, f"{text}\n")]) == {}


def test_a_checkpoint_with_a_compression_config_is_not_taken_as_16_bits():
    with pytest.raises(BadInput, match="Choose the weight format"):
        budget(LLAMA | {"compression_config": {"quant_method": "compressed-tensors"}})
