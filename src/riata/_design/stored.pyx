"""Products with a matrix that lies in memory as lines: columns (F order, CSC) or rows (C, CSR).

A product runs either along the lines, each giving one result, or across them, each adding to all
results. Which of the two is the scan depends on the order, and nothing else does.
"""

cimport numpy as cnp
from libc.stdint cimport (
    int8_t, int16_t, int32_t, int64_t, uint8_t, uint16_t, uint32_t, uint64_t,
)
from libc.string cimport memcpy

from riata._design.design cimport MULTIPLY, SUMS, Batch, Product
from riata._kernels.memory cimport Vector, clear, copy, pieces, reserve
from riata._kernels.runner cimport Runner, parts_for
from riata._kernels.simd cimport CHUNK_LINES, axpy

cnp.import_array()

cdef enum:
    MAX_WIDTH = 8
    CHUNK_PLANE = CHUNK_LINES + 8  # no power of two, or the vectors would compete in the cache
    PART_ENTRIES = 1 << 16  # enough work to pay for handing it to another core
    LARGE = 1 << 21         # entries, of a pass whose parts may take more memory
    PACKED_AT_ONCE = 1 << 13  # positions, by one job
    FEW_RESULTS = 1 << 18   # of all parts together, for each vector
    MOST_COPIES = 16
    LEAST_SEGMENT = 1 << 12

ctypedef fused number:
    double
    float
    int8_t
    uint8_t
    int16_t
    uint16_t
    int32_t
    uint32_t
    int64_t
    uint64_t


cdef struct Pass:
    void* design
    void* runner
    Chunk chunk
    int count, n_parts, n_copies
    bint interleaves
    bint cuts_lines  # each part takes a segment of every line, and not some whole lines
    Vector* by_line   # the vectors with one entry per line
    Vector* others    # and those with one per position in a line
    double* packed    # `n_copies` of the others: one for each part that adds across whole lines
    Py_ssize_t plane  # from one packed vector to the next, unless they are interleaved


cdef class StoredDesign(Design):
    """Subclasses multiply one chunk of lines; this class packs vectors and shares out chunks."""

    has_rows = in_memory = True

    def reads_every_entry(self, coefs):
        return not self.by_columns or bool(coefs.any(axis=0).all())

    cdef int use_values(self, values) except -1:
        self.data = <const char*>cnp.PyArray_DATA(<cnp.ndarray?>values)
        self.item_size = cnp.PyArray_ITEMSIZE(values)
        self.is_double = cnp.PyArray_TYPE(values) == cnp.NPY_FLOAT64
        self.read = reader(values)
        return 0

    cdef void set_shape(self, Py_ssize_t n_rows, Py_ssize_t n_columns) noexcept nogil:
        self.n_rows, self.n_columns = n_rows, n_columns
        self.n_lines = n_columns if self.by_columns else n_rows
        self.line_length = n_rows if self.by_columns else n_columns

    cdef Py_ssize_t chunk_end(self, Py_ssize_t first) noexcept nogil:
        return first + CHUNK_LINES

    cdef int add_product(self, Chunk chunk) except -1 nogil:
        raise NotImplementedError

    cdef int apply(self, Product product, Batch batch) except -1 nogil:
        cdef Pass work
        work.design, work.runner = <void*>self, <void*>batch.runner
        work.chunk.along = (product != MULTIPLY) == self.by_columns
        work.chunk.squares = product == SUMS
        share_out(self, &work)
        count, batch.count = batch.count, 0
        work.chunk.wanted = batch.wanted if batch.n_narrowed == count and self.by_columns else NULL
        for piece in range(pieces(count, MAX_WIDTH)):
            first = piece * MAX_WIDTH
            work.count = min(count - first, MAX_WIDTH)
            lanes = 1 if work.count == 1 else 4 if work.count <= 4 else 8
            work.chunk.width = lanes if self.sparse else work.count
            run_pass(self, &work, batch, batch.sources + first, batch.targets + first)
        return 0


cdef void share_out(StoredDesign design, Pass* work) noexcept nogil:
    """Parts that add across whole lines each need results of their own, which must stay small."""
    length, parts = design.line_length, min(design.entries / PART_ENTRIES, 256.0)
    cdef bint needs_whole_lines = work.chunk.along or design.sparse or design.in_file
    work.cuts_lines = not needs_whole_lines and length * MOST_COPIES > FEW_RESULTS
    parts = min(parts, length / <double>LEAST_SEGMENT if work.cuts_lines else design.n_lines / 16.0)
    if not (work.chunk.along or work.cuts_lines):
        results = max(FEW_RESULTS, 2.0 * length, 0 if design.in_file else design.entries / 64)
        results = min(results, length + design.entries / (32 if work.chunk.squares else 12))
        most = min(max(2 * design.entries / LARGE, 4.0), <double>MOST_COPIES)
        parts = min(parts, results / length, most)
    work.n_parts = parts_for(parts)


cdef int run_pass(
    StoredDesign design, Pass* work, Batch batch, Vector* sources, Vector* targets,
) except -1 nogil:
    work.interleaves = design.sparse and work.chunk.width > 1
    work.plane = (pieces(design.line_length, 8) | 1) * 8
    work.n_copies = 1 if work.chunk.along or work.cuts_lines else work.n_parts
    work.by_line = targets if work.chunk.along else sources
    work.others = sources if work.chunk.along else targets
    if design.sparse and work.count == work.n_copies == work.others.step == 1:  # packed as it is
        work.packed, work.plane = work.others.data, design.line_length
        return batch.runner.run(run_part, work, work.n_parts)
    reserve(batch, &batch.packed, work.plane * work.chunk.width * work.n_copies)
    work.packed, n_pieces = batch.packed, pieces(design.line_length, PACKED_AT_ONCE)
    if work.chunk.along:
        batch.runner.run(pack_piece, work, n_pieces)
    batch.runner.run(run_part, work, work.n_parts)
    return 0 if work.chunk.along else batch.runner.run(unpack_piece, work, n_pieces)


cdef int pack_piece(void* context, Py_ssize_t piece) except -1 nogil:
    work, first = <Pass*>context, piece * PACKED_AT_ONCE
    last = min(first + PACKED_AT_ONCE, (<StoredDesign>work.design).line_length)
    packed = lane(work, work.packed, work.plane, 0, first).data
    pack(work, work.others, first, last, packed, work.plane)
    return 0


cdef int unpack_piece(void* context, Py_ssize_t piece) except -1 nogil:
    """Add up the parts' results at some positions, and hand them over."""
    work, first = <Pass*>context, piece * PACKED_AT_ONCE
    last = min(first + PACKED_AT_ONCE, (<StoredDesign>work.design).line_length)
    packed, width = lane(work, work.packed, work.plane, 0, first).data, work.chunk.width
    for part in range(1, work.n_copies):
        own = packed + part * work.plane * width
        if work.interleaves:
            axpy((last - first) * width, 1, own, packed)
        else:
            for k in range(width):
                axpy(last - first, 1, own + k * work.plane, packed + k * work.plane)
    unpack(work, packed, work.plane, first, last, work.others)
    return 0


cdef int run_part(void* context, Py_ssize_t part) except -1 nogil:
    return run_chunks(<StoredDesign>(<Pass*>context).design, <Pass*>context, part)


cdef int run_chunks(StoredDesign design, Pass* work, Py_ssize_t part) except -1 nogil:
    cdef double per_line[CHUNK_PLANE * MAX_WIDTH]
    chunk, length = work.chunk, design.line_length
    chunk.last, end, chunk.begin, chunk.end = 0, design.n_lines, 0, length
    if work.cuts_lines:
        chunk.begin, chunk.end = length * part // work.n_parts, length * (part + 1) // work.n_parts
    else:
        chunk.last, end = end * part // work.n_parts, end * (part + 1) // work.n_parts
    if chunk.along:
        chunk.source, chunk.target = work.packed, per_line
        chunk.source_step, chunk.target_step = work.plane, CHUNK_PLANE
    else:
        chunk.source, chunk.source_step, chunk.target_step = per_line, CHUNK_PLANE, work.plane
        chunk.target = work.packed + (0 if work.cuts_lines else part * work.plane * chunk.width)
        if work.cuts_lines:
            clear_packed(work, chunk.end - chunk.begin, chunk.target + chunk.begin, work.plane)
        else:
            clear(work.plane * chunk.width, chunk.target)
    while chunk.last < end:
        (<Runner>work.runner).poll()
        chunk.first, chunk.last = chunk.last, min(design.chunk_end(chunk.last), end)
        if chunk.along:
            clear_packed(work, chunk.last - chunk.first, per_line, CHUNK_PLANE)
            design.add_product(chunk)
            unpack(work, per_line, CHUNK_PLANE, chunk.first, chunk.last, work.by_line)
        else:
            pack(work, work.by_line, chunk.first, chunk.last, per_line, CHUNK_PLANE)
            design.add_product(chunk)
    return 0


cdef void clear_packed(
    Pass* work, Py_ssize_t count, double* packed, Py_ssize_t plane,
) noexcept nogil:
    if work.interleaves:
        clear(count * work.chunk.width, packed)
    else:
        for k in range(work.count):
            clear(count, packed + k * plane)


cdef void pack(
    Pass* work, const Vector* vectors, Py_ssize_t first, Py_ssize_t last, double* packed,
    Py_ssize_t plane,
) noexcept nogil:
    cdef Py_ssize_t start, count
    for piece in range(pieces(last - first, CHUNK_LINES)):  # which stays in the cache
        start = piece * CHUNK_LINES
        count = min(last - first - start, CHUNK_LINES)
        if work.count < work.chunk.width:
            clear(count * work.chunk.width, packed + start * work.chunk.width)
        for k in range(work.count):
            move(count, advanced(vectors[k], first + start), lane(work, packed, plane, k, start))


cdef void unpack(
    Pass* work, double* packed, Py_ssize_t plane, Py_ssize_t first, Py_ssize_t last,
    Vector* vectors,
) noexcept nogil:
    cdef Py_ssize_t start, count
    for piece in range(pieces(last - first, CHUNK_LINES)):
        start = piece * CHUNK_LINES
        count = min(last - first - start, CHUNK_LINES)
        for k in range(work.count):
            move(count, lane(work, packed, plane, k, start), advanced(vectors[k], first + start))


cdef inline Vector lane(
    Pass* work, double* packed, Py_ssize_t plane, Py_ssize_t k, Py_ssize_t start,
) noexcept nogil:
    """Vector k of the packed ones, from its entry `start` on."""
    if work.interleaves:
        return Vector(packed + start * work.chunk.width + k, work.chunk.width)
    return Vector(packed + k * plane + start, 1)


cdef inline Vector advanced(Vector vector, Py_ssize_t count) noexcept nogil:
    return Vector(vector.data + count * vector.step, vector.step)


cdef inline void move(Py_ssize_t count, Vector source, Vector target) noexcept nogil:
    if source.step == 1 and target.step == 1:
        copy(count, source.data, target.data)
        return
    for i in range(count):
        target.data[i * target.step] = source.data[i * source.step]


cdef void read_as(
    const number* data, Py_ssize_t stride, Py_ssize_t count, double* out,
) noexcept nogil:
    if stride == sizeof(number):
        for i in range(count):
            out[i] = data[i]
    else:
        for i in range(count):
            out[i] = (<const number*>(<const char*>data + i * stride))[0]


cdef void read_half(
    const char* data, Py_ssize_t stride, Py_ssize_t count, double* out,
) noexcept nogil:
    """Move float16's sign, exponent and fraction to float64's places, and make up the bias."""
    cdef uint64_t half, bits
    for i in range(count):
        half = (<const uint16_t*>(data + i * stride))[0]
        bits = (half >> 15) << 63 | (half & 0x7FFF) << 42
        if half & 0x7C00 == 0x7C00:  # infinity or NaN
            bits |= <uint64_t>0x7FF << 52
        memcpy(out + i, &bits, sizeof(double))
        out[i] *= 2.0 ** 1008


cdef Reader reader(values) except NULL:
    """The function that converts these values to float64: all that is known of value types."""
    cdef char kind = (<cnp.ndarray>values).descr.kind
    size = cnp.PyArray_ITEMSIZE(values)
    if not (cnp.PyArray_ISALIGNED(values) and cnp.PyArray_ISNOTSWAPPED(values)):
        raise TypeError("values must be aligned and in this machine's byte order")
    if kind == b"f" and size == 2:
        return read_half
    if kind == b"f" and size in (4, 8):
        return <Reader>read_as[double] if size == 8 else <Reader>read_as[float]
    if kind == b"i":
        return (
            <Reader>read_as[int8_t] if size == 1 else <Reader>read_as[int16_t] if size == 2
            else <Reader>read_as[int32_t] if size == 4 else <Reader>read_as[int64_t]
        )
    if kind in b"ub":
        return (
            <Reader>read_as[uint8_t] if size == 1 else <Reader>read_as[uint16_t] if size == 2
            else <Reader>read_as[uint32_t] if size == 4 else <Reader>read_as[uint64_t]
        )
    raise TypeError(f"values of type {values.dtype} cannot be read in place")
