"""Plain, reversed, peeky and attentive encoder-decoders on addition, side by side.

    seqjax --config=addition_variants

Each variant adds one switch to the one before it. The report has their accuracy against steps.
"""

from ml_collections import ConfigDict

import seqjax


def get_config() -> ConfigDict:
    config = seqjax.experiment("addition")
    config.sweep["model.reverse_source+model.peeky+model.attention"] = [
        (False, False, None),
        (True, False, None),
        (True, True, None),
        (True, True, "dot"),
    ]
    return config
