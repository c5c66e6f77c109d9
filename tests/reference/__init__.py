"""Slow, obvious NumPy versions of the kernels, one module a topic."""

from reference import adapt as adapt
from reference import camera as camera
from reference import cells as cells
from reference import search as search
from reference import stripes as stripes
from reference.nmf import batch_nmf as batch_nmf
from reference.nmf import incremental_step as incremental_step
from reference.nmf import rectified_cells as rectified_cells
from reference.particles import likeness as likeness
from reference.particles import paper_run as paper_run
from reference.particles import second_order_entropy as second_order_entropy
from reference.tensors import discriminant as discriminant
from reference.tensors import embed as embed
from reference.tensors import embedded_distance as embedded_distance
from reference.tensors import feature_tensor as feature_tensor
from reference.tensors import heat_weights as heat_weights
from reference.tensors import metric_coefficients as metric_coefficients
from reference.tensors import mode_product as mode_product
from reference.tensors import scatter_matrix as scatter_matrix
from reference.tensors import tensor_distance as tensor_distance
from reference.warp import crop as crop
