"""The joint method's decisions, as plain functions over one record a target. `frame` holds their kernels.

They are compiled because interpreting them costs more than the search itself, once decoding a frame has
emptied the processor's caches, and because no second thread could share that cost.
"""
