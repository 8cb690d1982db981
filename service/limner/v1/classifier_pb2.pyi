from google.protobuf.internal import containers as _containers
from google.protobuf.internal import enum_type_wrapper as _enum_type_wrapper
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from collections.abc import Iterable as _Iterable, Mapping as _Mapping
from typing import ClassVar as _ClassVar, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class Outcome(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    OUTCOME_UNSPECIFIED: _ClassVar[Outcome]
    OUTCOME_ANSWERED: _ClassVar[Outcome]
    OUTCOME_UNSURE: _ClassVar[Outcome]
    OUTCOME_UNFAMILIAR: _ClassVar[Outcome]
    OUTCOME_UNREADABLE: _ClassVar[Outcome]
OUTCOME_UNSPECIFIED: Outcome
OUTCOME_ANSWERED: Outcome
OUTCOME_UNSURE: Outcome
OUTCOME_UNFAMILIAR: Outcome
OUTCOME_UNREADABLE: Outcome

class ClassifyRequest(_message.Message):
    __slots__ = ("model", "files", "pixels", "top_k", "min_confidence", "max_strangeness")
    MODEL_FIELD_NUMBER: _ClassVar[int]
    FILES_FIELD_NUMBER: _ClassVar[int]
    PIXELS_FIELD_NUMBER: _ClassVar[int]
    TOP_K_FIELD_NUMBER: _ClassVar[int]
    MIN_CONFIDENCE_FIELD_NUMBER: _ClassVar[int]
    MAX_STRANGENESS_FIELD_NUMBER: _ClassVar[int]
    model: str
    files: _containers.RepeatedScalarFieldContainer[bytes]
    pixels: Pixels
    top_k: int
    min_confidence: float
    max_strangeness: float
    def __init__(self, model: _Optional[str] = ..., files: _Optional[_Iterable[bytes]] = ..., pixels: _Optional[_Union[Pixels, _Mapping]] = ..., top_k: _Optional[int] = ..., min_confidence: _Optional[float] = ..., max_strangeness: _Optional[float] = ...) -> None: ...

class Pixels(_message.Message):
    __slots__ = ("data", "height", "width", "channels")
    DATA_FIELD_NUMBER: _ClassVar[int]
    HEIGHT_FIELD_NUMBER: _ClassVar[int]
    WIDTH_FIELD_NUMBER: _ClassVar[int]
    CHANNELS_FIELD_NUMBER: _ClassVar[int]
    data: bytes
    height: int
    width: int
    channels: int
    def __init__(self, data: _Optional[bytes] = ..., height: _Optional[int] = ..., width: _Optional[int] = ..., channels: _Optional[int] = ...) -> None: ...

class ClassifyResponse(_message.Message):
    __slots__ = ("predictions", "model", "model_version")
    PREDICTIONS_FIELD_NUMBER: _ClassVar[int]
    MODEL_FIELD_NUMBER: _ClassVar[int]
    MODEL_VERSION_FIELD_NUMBER: _ClassVar[int]
    predictions: _containers.RepeatedCompositeFieldContainer[Prediction]
    model: str
    model_version: str
    def __init__(self, predictions: _Optional[_Iterable[_Union[Prediction, _Mapping]]] = ..., model: _Optional[str] = ..., model_version: _Optional[str] = ...) -> None: ...

class Prediction(_message.Message):
    __slots__ = ("outcome", "label", "best_guess", "prototype", "confidence", "top", "error", "strangeness", "sign", "model_version")
    OUTCOME_FIELD_NUMBER: _ClassVar[int]
    LABEL_FIELD_NUMBER: _ClassVar[int]
    BEST_GUESS_FIELD_NUMBER: _ClassVar[int]
    PROTOTYPE_FIELD_NUMBER: _ClassVar[int]
    CONFIDENCE_FIELD_NUMBER: _ClassVar[int]
    TOP_FIELD_NUMBER: _ClassVar[int]
    ERROR_FIELD_NUMBER: _ClassVar[int]
    STRANGENESS_FIELD_NUMBER: _ClassVar[int]
    SIGN_FIELD_NUMBER: _ClassVar[int]
    MODEL_VERSION_FIELD_NUMBER: _ClassVar[int]
    outcome: Outcome
    label: str
    best_guess: str
    prototype: int
    confidence: float
    top: _containers.RepeatedCompositeFieldContainer[ClassProbability]
    error: str
    strangeness: float
    sign: str
    model_version: str
    def __init__(self, outcome: _Optional[_Union[Outcome, str]] = ..., label: _Optional[str] = ..., best_guess: _Optional[str] = ..., prototype: _Optional[int] = ..., confidence: _Optional[float] = ..., top: _Optional[_Iterable[_Union[ClassProbability, _Mapping]]] = ..., error: _Optional[str] = ..., strangeness: _Optional[float] = ..., sign: _Optional[str] = ..., model_version: _Optional[str] = ...) -> None: ...

class ClassProbability(_message.Message):
    __slots__ = ("label", "probability")
    LABEL_FIELD_NUMBER: _ClassVar[int]
    PROBABILITY_FIELD_NUMBER: _ClassVar[int]
    label: str
    probability: float
    def __init__(self, label: _Optional[str] = ..., probability: _Optional[float] = ...) -> None: ...

class ExplainRequest(_message.Message):
    __slots__ = ("model", "file", "pixels", "min_confidence", "max_strangeness")
    MODEL_FIELD_NUMBER: _ClassVar[int]
    FILE_FIELD_NUMBER: _ClassVar[int]
    PIXELS_FIELD_NUMBER: _ClassVar[int]
    MIN_CONFIDENCE_FIELD_NUMBER: _ClassVar[int]
    MAX_STRANGENESS_FIELD_NUMBER: _ClassVar[int]
    model: str
    file: bytes
    pixels: Pixels
    min_confidence: float
    max_strangeness: float
    def __init__(self, model: _Optional[str] = ..., file: _Optional[bytes] = ..., pixels: _Optional[_Union[Pixels, _Mapping]] = ..., min_confidence: _Optional[float] = ..., max_strangeness: _Optional[float] = ...) -> None: ...

class ExplainResponse(_message.Message):
    __slots__ = ("prediction", "model", "model_version", "runner_up", "margin", "framed", "detectors", "maps", "features", "evidence", "reasons", "look_alikes", "deciders")
    PREDICTION_FIELD_NUMBER: _ClassVar[int]
    MODEL_FIELD_NUMBER: _ClassVar[int]
    MODEL_VERSION_FIELD_NUMBER: _ClassVar[int]
    RUNNER_UP_FIELD_NUMBER: _ClassVar[int]
    MARGIN_FIELD_NUMBER: _ClassVar[int]
    FRAMED_FIELD_NUMBER: _ClassVar[int]
    DETECTORS_FIELD_NUMBER: _ClassVar[int]
    MAPS_FIELD_NUMBER: _ClassVar[int]
    FEATURES_FIELD_NUMBER: _ClassVar[int]
    EVIDENCE_FIELD_NUMBER: _ClassVar[int]
    REASONS_FIELD_NUMBER: _ClassVar[int]
    LOOK_ALIKES_FIELD_NUMBER: _ClassVar[int]
    DECIDERS_FIELD_NUMBER: _ClassVar[int]
    prediction: Prediction
    model: str
    model_version: str
    runner_up: str
    margin: float
    framed: Pixels
    detectors: _containers.RepeatedScalarFieldContainer[str]
    maps: Tensor
    features: Tensor
    evidence: Tensor
    reasons: _containers.RepeatedCompositeFieldContainer[NamedFeature]
    look_alikes: _containers.RepeatedCompositeFieldContainer[PrototypeMatch]
    deciders: _containers.RepeatedCompositeFieldContainer[PrototypeMatch]
    def __init__(self, prediction: _Optional[_Union[Prediction, _Mapping]] = ..., model: _Optional[str] = ..., model_version: _Optional[str] = ..., runner_up: _Optional[str] = ..., margin: _Optional[float] = ..., framed: _Optional[_Union[Pixels, _Mapping]] = ..., detectors: _Optional[_Iterable[str]] = ..., maps: _Optional[_Union[Tensor, _Mapping]] = ..., features: _Optional[_Union[Tensor, _Mapping]] = ..., evidence: _Optional[_Union[Tensor, _Mapping]] = ..., reasons: _Optional[_Iterable[_Union[NamedFeature, _Mapping]]] = ..., look_alikes: _Optional[_Iterable[_Union[PrototypeMatch, _Mapping]]] = ..., deciders: _Optional[_Iterable[_Union[PrototypeMatch, _Mapping]]] = ...) -> None: ...

class Tensor(_message.Message):
    __slots__ = ("shape", "values")
    SHAPE_FIELD_NUMBER: _ClassVar[int]
    VALUES_FIELD_NUMBER: _ClassVar[int]
    shape: _containers.RepeatedScalarFieldContainer[int]
    values: _containers.RepeatedScalarFieldContainer[float]
    def __init__(self, shape: _Optional[_Iterable[int]] = ..., values: _Optional[_Iterable[float]] = ...) -> None: ...

class NamedFeature(_message.Message):
    __slots__ = ("name", "value", "evidence")
    NAME_FIELD_NUMBER: _ClassVar[int]
    VALUE_FIELD_NUMBER: _ClassVar[int]
    EVIDENCE_FIELD_NUMBER: _ClassVar[int]
    name: str
    value: float
    evidence: float
    def __init__(self, name: _Optional[str] = ..., value: _Optional[float] = ..., evidence: _Optional[float] = ...) -> None: ...

class PrototypeMatch(_message.Message):
    __slots__ = ("index", "label", "kernel", "vote", "picture")
    INDEX_FIELD_NUMBER: _ClassVar[int]
    LABEL_FIELD_NUMBER: _ClassVar[int]
    KERNEL_FIELD_NUMBER: _ClassVar[int]
    VOTE_FIELD_NUMBER: _ClassVar[int]
    PICTURE_FIELD_NUMBER: _ClassVar[int]
    index: int
    label: str
    kernel: float
    vote: float
    picture: Pixels
    def __init__(self, index: _Optional[int] = ..., label: _Optional[str] = ..., kernel: _Optional[float] = ..., vote: _Optional[float] = ..., picture: _Optional[_Union[Pixels, _Mapping]] = ...) -> None: ...

class ListModelsRequest(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class ListModelsResponse(_message.Message):
    __slots__ = ("models",)
    MODELS_FIELD_NUMBER: _ClassVar[int]
    models: _containers.RepeatedCompositeFieldContainer[ModelInfo]
    def __init__(self, models: _Optional[_Iterable[_Union[ModelInfo, _Mapping]]] = ...) -> None: ...

class ModelInfo(_message.Message):
    __slots__ = ("name", "version", "labels", "height", "width", "channels", "is_default", "card", "min_confidence", "max_strangeness", "seconds_an_image")
    NAME_FIELD_NUMBER: _ClassVar[int]
    VERSION_FIELD_NUMBER: _ClassVar[int]
    LABELS_FIELD_NUMBER: _ClassVar[int]
    HEIGHT_FIELD_NUMBER: _ClassVar[int]
    WIDTH_FIELD_NUMBER: _ClassVar[int]
    CHANNELS_FIELD_NUMBER: _ClassVar[int]
    IS_DEFAULT_FIELD_NUMBER: _ClassVar[int]
    CARD_FIELD_NUMBER: _ClassVar[int]
    MIN_CONFIDENCE_FIELD_NUMBER: _ClassVar[int]
    MAX_STRANGENESS_FIELD_NUMBER: _ClassVar[int]
    SECONDS_AN_IMAGE_FIELD_NUMBER: _ClassVar[int]
    name: str
    version: str
    labels: _containers.RepeatedScalarFieldContainer[str]
    height: int
    width: int
    channels: int
    is_default: bool
    card: str
    min_confidence: float
    max_strangeness: float
    seconds_an_image: float
    def __init__(self, name: _Optional[str] = ..., version: _Optional[str] = ..., labels: _Optional[_Iterable[str]] = ..., height: _Optional[int] = ..., width: _Optional[int] = ..., channels: _Optional[int] = ..., is_default: _Optional[bool] = ..., card: _Optional[str] = ..., min_confidence: _Optional[float] = ..., max_strangeness: _Optional[float] = ..., seconds_an_image: _Optional[float] = ...) -> None: ...
