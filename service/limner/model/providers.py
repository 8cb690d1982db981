"""Opens ONNX Runtime sessions, on the execution provider asked for or not at all."""

import importlib.util
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import onnxruntime
from numpy.typing import NDArray

from limner.arrays import Pixels
from limner.errors import ProviderError

_CURES = {
    "cuda": "it needs an NVIDIA GPU, and onnxruntime-gpu[cuda,cudnn] in place of onnxruntime",
    "tensorrt": "it needs an NVIDIA GPU, TensorRT and onnxruntime-gpu[cuda,cudnn]",
    "webgpu": "it needs a Vulkan, Metal or DirectX GPU, and onnxruntime-ep-webgpu",
}
_OPTIONS: dict[str, dict[str, str]] = {
    # TF32 changes answers, and cuDNN's exhaustive search would stall each new batch shape.
    "cuda": {"use_tf32": "0", "cudnn_conv_algo_search": "HEURISTIC"},
    "tensorrt": {"trt_fp16_enable": "0"},
}
_SUFFIX = "executionprovider"


class Session:
    """One graph on one execution provider. `run` uses one CPU thread, and is thread-safe."""

    def __init__(
        self, model: bytes, provider: str = "cpu", scalars: Mapping[str, float] | None = None
    ) -> None:
        """`scalars` replaces float initializers of the graph, by name."""
        options = _session_options()
        self._scalars = {  # the session borrows their memory
            name: onnxruntime.OrtValue.ortvalue_from_numpy(np.array(value, np.float32))
            for name, value in (scalars or {}).items()
        }
        for name, value in self._scalars.items():
            options.add_initializer(name, value)
        self._session = _open(model, short_name(provider), options)

    def run(self, outputs: Sequence[str], images: Pixels) -> list[NDArray[Any]]:
        results: list[NDArray[Any]] = self._session.run(outputs, {"images": images})
        return results


def cpu_session(model: bytes) -> Any:
    return _open(model, "cpu", _session_options())


def short_name(provider: str) -> str:
    """Both `CUDAExecutionProvider` and `cuda` give `cuda`."""
    return provider.lower().removesuffix(_SUFFIX)


def _session_options() -> Any:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1  # more would spin when idle; callers run sessions in parallel
    options.log_severity_level = 3
    return options


def _open(model: bytes, provider: str, options: Any) -> Any:
    chain = _provider_chain(provider, options)
    try:
        session = onnxruntime.InferenceSession(model, options, chain, enable_fallback=False)
    except Exception as error:
        raise _refusal(
            provider, f"cannot load the model: {' '.join(str(error).split())[:300]}"
        ) from None
    # Missing libraries cost only a log line, and leave the session on the CPU.
    if provider not in map(short_name, session.get_providers()):
        raise _refusal(provider, "did not load")
    return session


def _provider_chain(provider: str, options: Any) -> list[tuple[str, dict[str, str]]] | None:
    """The providers to name in a session. A plugin is put in the options instead."""
    built_in = {short_name(name): name for name in onnxruntime.get_available_providers()}
    if provider in built_in:
        chain = [provider, "cuda"] if provider == "tensorrt" else [provider]
        if "cuda" in chain:
            onnxruntime.preload_dlls()
        return [(built_in[name], _OPTIONS.get(name, {})) for name in chain]
    devices = _plugin_devices(provider)
    if devices is None:
        raise _refusal(provider, f"is not installed (these are: {', '.join(built_in)})")
    if not devices:
        raise _refusal(provider, "finds no device")
    options.add_provider_for_devices(devices[:1], {})
    return None


def _plugin_devices(provider: str) -> list[Any] | None:
    module = f"onnxruntime_ep_{provider}"
    if not module.isidentifier() or not importlib.util.find_spec(module):
        return None
    if provider not in _registered:
        library = importlib.import_module(module).get_library_path()
        onnxruntime.register_execution_provider_library(provider, library)
        _registered.add(provider)
    return [d for d in onnxruntime.get_ep_devices() if short_name(d.ep_name) == provider]


_registered: set[str] = set()  # ONNX Runtime refuses to register a plugin twice


def _refusal(provider: str, problem: str) -> ProviderError:
    cure = _CURES.get(provider, "install the onnxruntime build that has it")
    if provider == "cpu":
        return ProviderError(f"ONNX Runtime {problem}; export the model again")
    return ProviderError(f"the provider {provider} {problem}; {cure}; or use --provider cpu")
