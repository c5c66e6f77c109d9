"""The default method: a discriminant tensor for each target, and one decision for all of them."""

from fmda.methods.joint.config import JointConfig
from fmda.methods.joint.method import JointMethod

__all__ = ["JointConfig", "JointMethod"]
