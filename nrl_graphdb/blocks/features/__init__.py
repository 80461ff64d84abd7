"""Node properties of any kind as rows of numbers, in which a high cosine means alike values."""

from nrl_graphdb.blocks.features.encoding import FeatureEncoding

__all__ = ["FeatureEncoding"]
