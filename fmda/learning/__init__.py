"""Feature tensors, the tensor distance and multi-manifold discriminant analysis, for any tensors.

    model = fit_discriminant(samples, rivals)    # stacks of shape (n, ...) and (m, ...)
    best = model.distances(candidates).argmin()

After Deng, Dai, Dong and Yi (2014), "Visual Tracking via Feature Tensor Multimanifold Discriminate
Analysis". The names exported here check their input; the rest of the package serves the methods.
"""

from fmda.learning.discriminant import Analysis, Discriminant, fit_discriminant
from fmda.learning.tensors import feature_tensors, tensor_distance, tensor_distances

__all__ = [
    "Analysis",
    "Discriminant",
    "feature_tensors",
    "fit_discriminant",
    "tensor_distance",
    "tensor_distances",
]
