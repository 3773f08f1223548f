"""For abstract methods that cannot raise: an object is checked for them when it is made."""


cdef inline int require(object made, str method, bint is_defined) except -1:
    if not is_defined:
        raise NotImplementedError(f"{type(made).__name__} must define {method}")
    return 0
