"""Every feature map that `--features` can name. A new one needs its module and a row here."""

from pathlib import Path

from limner.errors import InvalidInputError
from limner_exporter.features import detectors, dinov2, imported, mobilenet
from limner_exporter.options import Options, check_choice
from limner_exporter.recipe import Preset

PRESETS_BY_FEATURES: dict[str, dict[str, Preset]] = {
    "detectors": detectors.PRESETS,
    "mobilenet": mobilenet.PRESETS,
    "dinov2": dinov2.PRESETS,
}


def find_preset(options: Options) -> Preset:
    if options.features in PRESETS_BY_FEATURES:
        presets = PRESETS_BY_FEATURES[options.features]
    elif options.features.lower().endswith(".onnx"):
        presets = imported.presets(Path(options.features))
    else:
        choices = ", ".join(PRESETS_BY_FEATURES)
        raise InvalidInputError(
            f"features is {options.features!r}; choose one of: {choices}, or a network's .onnx file"
        )
    check_choice("preset", options.preset, presets)
    return presets[options.preset]
