"""Every feature map that `--features` can name. A new one needs its module and a row here."""

from limner_exporter.features import detectors
from limner_exporter.options import Options, check_choice
from limner_exporter.recipe import Preset

PRESETS_BY_FEATURES: dict[str, dict[str, Preset]] = {
    "detectors": detectors.PRESETS,
}


def find_preset(options: Options) -> Preset:
    check_choice("features", options.features, PRESETS_BY_FEATURES)
    presets = PRESETS_BY_FEATURES[options.features]
    check_choice("preset", options.preset, presets)
    return presets[options.preset]
