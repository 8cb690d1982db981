"""Opens ONNX Runtime sessions, on the execution provider asked for or not at all."""

import importlib.util
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import onnxruntime
from numpy.typing import NDArray

from limner.errors import ProviderError

_CURES = {
    "cuda": "it needs an NVIDIA GPU, and onnxruntime-gpu[cuda,cudnn] in place of onnxruntime",
    "webgpu": "it needs a Vulkan, Metal or DirectX GPU, and onnxruntime-ep-webgpu",
}
# TF32 changes answers, and cuDNN's exhaustive search would stall each new batch shape.
_CUDA_OPTIONS = {"use_tf32": "0", "cudnn_conv_algo_search": "HEURISTIC"}
_SUFFIX = "executionprovider"


class Session:
    """One graph on one execution provider. `run` uses one CPU thread, and is thread-safe."""

    def __init__(
        self,
        model: bytes,
        provider: str = "cpu",
        scalars: Mapping[str, float] | None = None,
        device: int = 0,
    ) -> None:
        """`scalars` replaces float initializers of the graph, by name."""
        options = _session_options()
        self._scalars = {  # the session borrows their memory
            name: onnxruntime.OrtValue.ortvalue_from_numpy(np.array(value, np.float32))
            for name, value in (scalars or {}).items()
        }
        for name, value in self._scalars.items():
            options.add_initializer(name, value)
        self._session = _open(model, short_name(provider), device, options)

    def run(self, outputs: Sequence[str], images: NDArray[Any]) -> list[NDArray[Any]]:
        results: list[NDArray[Any]] = self._session.run(outputs, {"images": images})
        return results


def short_name(provider: str) -> str:
    """Both `CUDAExecutionProvider` and `cuda` give `cuda`."""
    return provider.lower().removesuffix(_SUFFIX)


def _session_options() -> Any:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1  # more would spin when idle; callers run sessions in parallel
    options.log_severity_level = 3
    return options


def _open(model: bytes, provider: str, device: int, options: Any) -> Any:
    chain = _provider_chain(provider, device, options)
    try:
        session = onnxruntime.InferenceSession(model, options, chain, enable_fallback=False)
    except Exception as error:
        cause = " ".join(str(error).split())[-300:]  # it starts with paths of the runtime's source
        raise _refusal(provider, f"cannot load the model: {cause}") from None
    # Missing libraries cost only a log line, and leave the session on the CPU.
    if provider not in map(short_name, session.get_providers()):
        raise _refusal(provider, "did not load")
    return session


def _provider_chain(
    provider: str, device: int, options: Any
) -> list[tuple[str, dict[str, str]]] | None:
    """The providers to name in a session. A plugin is put in the options instead."""
    built_in = {short_name(name): name for name in onnxruntime.get_available_providers()}
    if provider in built_in:
        settings = {"device_id": str(device)} if device else {}
        if provider == "cuda":
            onnxruntime.preload_dlls()
            settings |= _CUDA_OPTIONS
        return [(built_in[provider], settings)]
    devices = _plugin_devices(provider)
    if devices is None:
        raise _refusal(provider, f"is not installed (these are: {', '.join(built_in)})")
    if device >= len(devices):
        raise _refusal(provider, f"finds {len(devices)} devices")
    options.add_provider_for_devices([devices[device]], {})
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
