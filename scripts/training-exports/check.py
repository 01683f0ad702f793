"""Loads each export of jaz-ts/training with the code of the library that it is for. It trains nothing.

Build the package, install requirements.txt under Python 3.12, and run this file. It needs no GPU, and downloads only a
tokenizer and a model's configuration.
"""

import json
import subprocess
import tempfile
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from importlib.metadata import version
from pathlib import Path
from types import SimpleNamespace
from typing import Any

from datasets import load_dataset
from skyrl.train.config import SkyRLTrainConfig
from skyrl.train.generators.base import TrajectoryID
from skyrl.train.trainer import RayPPOTrainer
from skyrl.train.utils.trainer_utils import validate_generator_output
from transformers import AutoConfig, AutoModelForCausalLM, AutoTokenizer
from trl import SFTConfig, SFTTrainer

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
END = "<|im_end|>"
# The replies of each attempt in record.mjs, and its reward minus the mean reward of its group.
ATTEMPTS = [
    (["print('é ✓')", "return invoke({ task: 'Add them' })", "return 1 + 2"], 0.5),
    (["return 'Hello'", "return 'Bonjour'"], 0.25),
    (["return 4"], -0.5),
    (["print(0)", "return 'Go away'"], -0.25),
]
REPLIES = [reply for replies, _ in ATTEMPTS for reply in replies]

tokenizer = AutoTokenizer.from_pretrained(MODEL)
prompt_of: dict[str, list[int]] = {}


def logprob_of(token: int) -> float:
    return -(token % 64 + 1) / 64


class ChatHandler(BaseHTTPRequestHandler):
    """Gives the scripted replies with vLLM's token fields, from the model's real template and tokenizer."""

    def do_POST(self) -> None:
        request = json.loads(self.rfile.read(int(self.headers["content-length"])))
        reply = REPLIES[len(prompt_of)]
        prompt = tokenizer.apply_chat_template(request["messages"], add_generation_prompt=True)["input_ids"]
        prompt_of[reply] = prompt
        ids = tokenizer.encode(reply + END)
        choice = {
            "message": {"role": "assistant", "content": reply},
            "finish_reason": "stop",
            "token_ids": ids,
            "logprobs": {"content": [{"logprob": logprob_of(token)} for token in ids]},
        }
        usage = {"prompt_tokens": len(prompt), "completion_tokens": len(ids)}
        self.send_response(200)
        self.send_header("content-type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps({"choices": [choice], "prompt_token_ids": prompt, "usage": usage}).encode())

    def log_message(self, *_: Any) -> None:
        pass


def record(folder: Path) -> None:
    with HTTPServer(("127.0.0.1", 0), ChatHandler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        base_url = f"http://127.0.0.1:{server.server_port}/v1"
        subprocess.run(["node", Path(__file__).with_name("record.mjs"), base_url, folder], check=True)
        server.shutdown()


def trained_replies(ids: list[int], mask: list[bool]) -> list[str]:
    """The stretches that have a loss. Each must be a whole reply, after exactly the prompt that the server read."""
    edges = [at for at, (left, right) in enumerate(zip([False, *mask], [*mask, False], strict=True)) if left != right]
    replies = []
    for start, end in zip(edges[::2], edges[1::2], strict=True):
        reply, closing, rest = tokenizer.decode(ids[start:end]).partition(END)
        # In a text sample, the template's newline after the closing token is part of the completion.
        assert closing and rest in ("", "\n"), (reply, rest)
        assert ids[:start] == prompt_of[reply], reply
        replies.append(reply)
    return replies


def check_trl(path: Path) -> None:
    data = load_dataset("json", data_files=str(path), split="train", cache_dir=str(path.parent))
    assert (data.features["reward"].dtype, set(data["group"])) == ("float64", {"sum", "greet"})
    config = AutoConfig.from_pretrained(MODEL, num_hidden_layers=1)
    settings = SFTConfig(str(path.parent), max_length=None, use_cpu=True, bf16=False, report_to="none")
    trainer = SFTTrainer(
        AutoModelForCausalLM.from_config(config), settings, train_dataset=data, processing_class=tokenizer
    )
    replies = [
        reply
        for batch in trainer.get_train_dataloader()
        for ids, labels in zip(batch["input_ids"], batch["labels"], strict=True)
        for reply in trained_replies(ids.tolist(), (labels != -100).tolist())
    ]
    assert sorted(replies) == sorted(REPLIES), replies
    print(f"TRL, {path.name}: {len(data)} rows put a loss on {len(replies)} replies and on no prompt")


def skyrl_trainer() -> RayPPOTrainer:
    config = SkyRLTrainConfig()
    config.generator.step_wise_trajectories = True
    config.generator.n_samples_per_prompt = 2
    config.generator.inference_engine.enable_ray_prometheus_stats = False
    config.trainer.enable_ray_gpu_monitor = False
    config.trainer.train_batch_size = config.trainer.policy_mini_batch_size = 2
    config.trainer.algorithm.grpo_norm_by_std = False
    trainer = RayPPOTrainer(config, None, tokenizer, None, None, None)
    # Preparing a batch asks the GPU workers only how many of them there are.
    trainer.dispatch = SimpleNamespace(get_lcm_dp_size=lambda: 1)
    return trainer


def check_skyrl(path: Path) -> None:
    output = json.loads(path.read_text())
    output["trajectory_ids"] = [TrajectoryID(**fields) for fields in output["trajectory_ids"]]
    validate_generator_output(len(ATTEMPTS), output, step_wise=True)
    trainer = skyrl_trainer()
    groups = [trajectory.instance_id for trajectory in output["trajectory_ids"]]
    batch = trainer.convert_to_training_input(*trainer.postprocess_generator_output(output, groups))
    batch["values"] = None
    batch = trainer.compute_advantages_and_returns(batch)

    advantages = []
    for row, sequence in enumerate(batch["sequences"]):
        trained = batch["loss_mask"][row].bool()
        sampled = sequence[-len(trained) :][trained].tolist()
        assert batch["rollout_logprobs"][row][trained].tolist() == [logprob_of(token) for token in sampled]
        ids = sequence[batch["attention_mask"][row].bool()].tolist()
        mask = ([False] * len(ids) + trained.tolist())[-len(ids) :]
        [advantage] = set(batch["advantages"][row][trained].tolist())
        advantages += [(reply, advantage) for reply in trained_replies(ids, mask)]
    expected = [(reply, advantage) for replies, advantage in ATTEMPTS for reply in replies]
    assert sorted(advantages) == sorted(expected), advantages
    print(f"SkyRL: {len(groups)} sequences give each of {len(advantages)} replies the advantage of its attempt")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        record(Path(name))
        check_trl(Path(name, "text.jsonl"))
        check_trl(Path(name, "tokens.jsonl"))
        check_skyrl(Path(name, "skyrl.json"))
    print(
        ", ".join(f"{package} {version(package)}" for package in ["trl", "skyrl", "transformers", "datasets", "torch"])
    )
