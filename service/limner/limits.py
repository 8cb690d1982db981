"""Default limits on input, shared by the server and its clients."""

MAX_MESSAGE_BYTES = 64 * 2**20
MAX_REPLY_BYTES = 64 * 2**20
MAX_IMAGES = 16_384
MAX_CALL_SECONDS = 30  # of a model's runs, on one core
MAX_PIXELS = 110_000_000
MAX_TOP_ENTRIES = 1_000_000  # images x top_k, in one reply
