"""A CSC or CSR matrix of either index width and any value type, read in place."""

from libc.stdint cimport uint8_t
from libc.stdlib cimport free, malloc

from riata._design.columns cimport Columns, is_full
from riata._kernels.memory cimport address, extend, hold, out_of_memory, pieces, prefetch, reserve
from riata._kernels.runner cimport Runner, has_spare_threads, parts_for
from riata._kernels.simd cimport CHUNK_LINES, Lines, kernels
from riata._design.stored cimport Chunk

import numpy as np
from scipy.sparse import csc_array, csr_array

LARGEST_GRAM_SOURCE = 2e7  # entries of an X that is copied to make its Gram matrices
PRODUCT_COST = 5  # of one term of a sparse Gram matrix, beside reading one entry of X
SMALL_GRAM = 2**18  # entries of a Gram matrix that stays in the cache

cdef enum:
    CHUNK_ENTRIES = 1 << 12
    READ_ENTRIES = 256
    GATHERED_ENTRIES = 1 << 14  # that one job copies from columns
    STRETCH = 1 << 13           # of entries, that one job searches in rows

ctypedef fused index:
    int32_t
    int64_t


cdef struct Finds:  # the entries of wanted columns in one stretch
    Py_ssize_t count
    int64_t entries[STRETCH]
    double values[STRETCH]
    int32_t rows[STRETCH]
    int32_t slots[STRETCH]


cdef struct Gather:
    void* design
    void* out
    const int32_t* features
    Py_ssize_t first    # the slot of the first feature
    Py_ssize_t n_parts  # when stored by columns
    Py_ssize_t stretch  # and when by rows, the first one that is being searched
    Finds* finds


cdef class SparseDesign(StoredDesign):
    """Lines may be unsorted. The caller must sum duplicates if `has_duplicates`.

    `SparseDesign()` is empty, for use as a view of gathered columns.
    """

    def __init__(self, data=None, indices=None, indptr=None, shape=(0, 0), bint by_columns=True):
        self.by_columns, self.sparse, self.gather_entries = by_columns, True, 1 << 17
        if data is None:
            return
        self.set_shape(shape[0], shape[1])
        start = np.require(indptr, np.int64, ["C", "A", "E"])
        counts = None if by_columns else np.zeros(self.n_columns, np.int32)
        self.owner = data, indices, start, counts
        self.use_values(data)
        self.start, self.column_counts = <int64_t*>address(start), <int32_t*>address(counts)
        self.indices, self.wide_indices = address(indices), indices.itemsize == 8
        check_start(self, len(start), min(len(data), len(indices)))
        self.entries = self.start[self.n_lines]
        if self.wide_indices:
            check_indices(self, <const int64_t*>self.indices)
        else:
            check_indices(self, <const int32_t*>self.indices)
        self.gather_entries = max(self.gather_entries, 16.0 * self.n_rows)
        if not by_columns:  # any gather costs a pass over all indices
            self.gather_entries = max(self.gather_entries, self.entries / 4)

    cdef void view(self, Columns columns, Py_ssize_t first) noexcept nogil:
        self.set_shape(columns.n_rows, columns.count - first)
        self.start, self.indices = columns.start + first, columns.rows
        self.data, self.is_double, self.item_size = <char*>columns.values, True, sizeof(double)
        self.entries = self.start[self.n_lines] - self.start[0]

    cdef Py_ssize_t column_entries(self, Py_ssize_t j) noexcept nogil:
        return self.start[j + 1] - self.start[j] if self.by_columns else self.column_counts[j]

    def transposed(self):
        shape = self.n_columns, self.n_rows
        return SparseDesign(*self.owner[:3], shape, not self.by_columns)

    @property
    def has_row_order(self):
        return not self.by_columns

    def by_rows(self):
        if not self.by_columns:
            return self
        data, indices, start = self.owner[:3]
        if self.entries < 2.0**31:  # or SciPy would widen the indices to match
            start = start.astype(indices.dtype)
        if data.dtype == np.float16:  # which SciPy cannot convert
            data = data.astype(np.float32)
        rows = csc_array((data, indices, start), (self.n_rows, self.n_columns)).tocsr()
        return SparseDesign(rows.data, rows.indices, rows.indptr, rows.shape, False)

    def used_columns(self):
        if self.entries > 10 * self.n_columns:
            return None
        used = np.flatnonzero(self.column_sizes())
        return used if 0 < len(used) <= self.n_columns // 2 else None

    def narrowed(self, features):
        if self.by_columns or self.column_sizes()[features].sum() < self.entries:
            return self.take(features)
        data, indices, start = self.owner[:3]
        places = np.empty(self.n_columns, np.int32)
        places[features] = np.arange(len(features))
        narrow = csr_array((self.n_rows, len(features)))  # its constructor might copy the values
        narrow.data, narrow.indices = data[:start[-1]], places[indices[:start[-1]]]
        narrow.indptr = start
        return narrow

    def used_by_rows(self, wanted):
        if self.entries >= self.n_columns:
            return StoredDesign.used_by_rows(self, wanted)
        data, indices, start = (<SparseDesign>self.by_rows()).owner[:3]
        used = np.r_[indices[:start[-1]], wanted, 0]  # never empty
        features, places = np.unique(used, return_inverse=True)
        shape = self.n_rows, len(features)
        return features, SparseDesign(data, places.astype(np.int32), start, shape, False)

    def mean_row_square(self):
        values = self.owner[0][: int(self.entries) : max(int(self.entries) // 1024, 1)]
        return np.square(values, dtype=float).mean() * self.entries / self.n_rows

    def mean_row_length(self):
        indices, start = self.owner[1:3]
        if self.by_columns:
            lengths, indices = np.zeros(self.n_rows), indices[:start[-1]]
            step = max(self.n_rows, 1 << 20)  # `bincount` copies what it is given
            for first in range(0, len(indices), step):
                lengths += np.bincount(indices[first:first + step], None, self.n_rows)
        else:
            lengths = np.diff(start)
        return np.square(lengths, dtype=float).sum() / max(self.entries, 1)

    def gram_cost(self, n_folds, budget):
        return sparse_gram_cost(self, n_folds, budget)

    cdef Py_ssize_t chunk_end(self, Py_ssize_t first) noexcept nogil:
        last = min(first + CHUNK_LINES, self.n_lines)
        most = CHUNK_ENTRIES if self.wide_indices or not self.is_double else 32 * CHUNK_ENTRIES
        while last - first > 1 and self.start[last] - self.start[first] > most:
            last = (first + last) // 2
        return last

    cdef int add_product(self, Chunk chunk) except -1 nogil:
        first = self.start[chunk.first]
        count = self.start[chunk.last] - first
        lines = Lines(
            chunk.last - chunk.first, self.start + chunk.first,
            <const int32_t*>self.indices + first, <const double*>self.data + first,
            NULL,
        )
        if chunk.wanted:
            lines.wanted = &chunk.wanted[chunk.first]
        cdef double* converted = NULL
        if self.wide_indices or not self.is_double:
            converted = <double*>malloc(12 * count + 1)
            if not converted:
                out_of_memory(12 * count)
        if self.wide_indices:
            narrow = <int32_t*>(converted + count)
            for k in range(count):
                narrow[k] = (<const int64_t*>self.indices)[first + k]
            lines.index = narrow
        if not self.is_double:
            read_values(self, first, count, converted)
            lines.value = converted
        kernel = kernels.lines_dot if chunk.along else kernels.lines_scatter
        kernel(lines, chunk.width, chunk.squares, chunk.source, chunk.target)
        free(converted)
        return 0

    cdef int gather(
        self, Py_ssize_t count, const int32_t* features, const double* shifts, Columns out,
        Runner runner,
    ) except -1 nogil:
        work = Gather(<void*>self, <void*>out, features, out.count, 1, 0, NULL)
        for k in range(count):
            out.append(self.column_entries(features[k]), shifts[k])
        if count and not self.by_columns:
            return gather_from_rows(self, &work, out, runner)
        entries = out.start[out.count] - out.start[work.first]
        work.n_parts = parts_for(min(<double>entries / GATHERED_ENTRIES, <double>count))
        runner.poll()
        return runner.run(copy_columns, &work, work.n_parts)


def sparse_gram_cost(design, n_folds, budget):
    """A sparse Gram matrix pays only if its columns are shorter than X's: where X is tall."""
    if design.n_rows < 4 * design.n_columns or design.entries > LARGEST_GRAM_SOURCE:
        return np.inf
    least = PRODUCT_COST * n_folds * design.entries / design.n_rows  # if all rows had one length
    if least > budget:
        return least
    if gram_entries(design) > max(2 * design.entries, SMALL_GRAM):
        return np.inf
    return PRODUCT_COST * n_folds * design.mean_row_length()


cdef double gram_entries(design) except -1:
    """The pairs of columns that would share a row by chance, from classes of similar size."""
    sizes = design.column_sizes()
    classes = np.frexp(sizes)[1]
    counts = np.bincount(classes)
    means = np.bincount(classes, sizes) / np.maximum(counts, 1)
    return counts @ -np.expm1(-np.outer(means, means) / design.n_rows) @ counts


cdef inline void read_values(
    SparseDesign design, int64_t first, Py_ssize_t count, double* out,
) noexcept nogil:
    design.read(design.data + first * design.item_size, design.item_size, count, out)


cdef int copy_columns(void* context, Py_ssize_t part) except -1 nogil:
    work = <Gather*>context
    count, indices = (<Columns>work.out).count - work.first, (<SparseDesign>work.design).indices
    for k in range(count * part // work.n_parts, count * (part + 1) // work.n_parts):
        j, slot = work.features[k], work.first + k
        if (<SparseDesign>work.design).wide_indices:
            copy_column(<SparseDesign>work.design, <int64_t*>indices, j, <Columns>work.out, slot)
        else:
            copy_column(<SparseDesign>work.design, <int32_t*>indices, j, <Columns>work.out, slot)
    return 0


cdef void copy_column(
    SparseDesign design, const index* indices, Py_ssize_t j, Columns out, Py_ssize_t slot,
) noexcept nogil:
    cdef double values[READ_ENTRIES]
    cdef int64_t entry, first = design.start[j], last = design.start[j + 1]
    target, rows = out.values + out.start[slot], out.rows + out.start[slot]
    if is_full(out, slot):
        for piece in range(pieces(last - first, READ_ENTRIES)):
            entry = first + piece * READ_ENTRIES
            count = min(last - entry, READ_ENTRIES)
            read_values(design, entry, count, values)
            for k in range(count):
                target[indices[entry + k]] += values[k]
    else:
        read_values(design, first, last - first, target)
        for k in range(last - first):
            rows[k] = indices[first + k]


cdef int gather_from_rows(
    SparseDesign design, Gather* work, Columns out, Runner runner,
) except -1 nogil:
    """One pass over the indices. Threads search some stretches, whose finds are filed in order."""
    n_stretches = pieces(design.start[design.n_rows], STRETCH)
    wave = min(8 * runner.n_threads, pieces(n_stretches, 16)) if has_spare_threads(runner) else 1
    # One byte a column says whether it is wanted: unlike `slots`, they fit in the cache.
    extend(out, &out.cursors, 0, out.count + design.n_columns // 8 + 1)
    reserve(out, &out.slots, design.n_columns)
    hold(out, &out.finds, wave * sizeof(Finds))
    work.finds = <Finds*>out.finds
    for slot in range(work.first, out.count):
        j = work.features[slot - work.first]
        wanted_columns(out)[j], out.slots[j], out.cursors[slot] = True, slot, out.start[slot]
    while work.stretch < n_stretches:
        runner.poll()
        count = min(wave, n_stretches - work.stretch)
        runner.run(search_stretch, work, count)
        for number in range(count):
            file_finds(work.finds + number, out)
        work.stretch += count
    return 0


cdef inline uint8_t* wanted_columns(Columns out) noexcept nogil:
    return <uint8_t*>(out.cursors + out.count)


cdef int search_stretch(void* context, Py_ssize_t number) except -1 nogil:
    work = <Gather*>context
    indices, finds = (<SparseDesign>work.design).indices, work.finds + number
    first = <int64_t>(work.stretch + number) * STRETCH
    if (<SparseDesign>work.design).wide_indices:
        find_entries(<SparseDesign>work.design, <int64_t*>indices, first, <Columns>work.out, finds)
    else:
        find_entries(<SparseDesign>work.design, <int32_t*>indices, first, <Columns>work.out, finds)
    return 0


cdef void find_entries(
    SparseDesign design, const index* indices, int64_t first, Columns out, Finds* finds,
) noexcept nogil:
    cdef int64_t last = min(first + STRETCH, design.start[design.n_rows])
    cdef Py_ssize_t row = row_of(design, first)
    finds.count = count = list_wanted(wanted_columns(out), indices, first, last, finds.entries)
    for i in range(count):  # in a loop of their own, these cache misses overlap
        finds.slots[i] = out.slots[indices[finds.entries[i]]]
        if design.is_double:
            finds.values[i] = (<const double*>design.data)[finds.entries[i]]
        else:
            read_values(design, finds.entries[i], 1, &finds.values[i])
    for i in range(count):
        row += design.start[row + 1] <= finds.entries[i]
        while design.start[row + 1] <= finds.entries[i]:
            row += 1
        finds.rows[i] = row


cdef Py_ssize_t row_of(SparseDesign design, int64_t entry) noexcept nogil:
    cdef Py_ssize_t low = 0, high = design.n_rows
    while high - low > 1:
        middle = (low + high) // 2
        low, high = (middle, high) if design.start[middle] <= entry else (low, middle)
    return low


cdef inline Py_ssize_t list_wanted(
    const uint8_t* wanted, const index* indices, int64_t first, int64_t last, int64_t* out,
) noexcept nogil:
    """With no branch on an entry, since none could be predicted."""
    cdef Py_ssize_t count = 0
    while first + 8 <= last:
        prefetch(indices + first + 512)
        for k in range(8):
            out[count] = first + k
            count += wanted[indices[first + k]]
        first += 8
    for entry in range(first, last):
        out[count] = entry
        count += wanted[indices[entry]]
    return count


cdef void file_finds(const Finds* finds, Columns out) noexcept nogil:
    for i in range(finds.count):
        slot = finds.slots[i]
        if is_full(out, slot):
            out.values[out.start[slot] + finds.rows[i]] += finds.values[i]
        else:
            place = out.cursors[slot]
            out.rows[place], out.values[place] = finds.rows[i], finds.values[i]
            out.cursors[slot] = place + 1


cdef int check_start(SparseDesign design, Py_ssize_t length, Py_ssize_t stored) except -1:
    start = design.start
    if length != design.n_lines + 1:
        raise ValueError(f"indptr has {length} entries, not {design.n_lines + 1}")
    cdef bint falls = False
    for i in range(design.n_lines):
        falls |= start[i + 1] < start[i]
    if falls or start[0] != 0 or start[design.n_lines] > stored:
        raise ValueError(f"indptr must rise from 0 to at most {stored}, the number of entries")
    return 0


cdef int check_indices(SparseDesign design, const index* indices) except -1:
    """Refuse an index out of range, look for duplicates, and count the entries of CSR columns."""
    cdef index outside = 0, last = design.line_length - 1
    cdef int64_t falls = 0, total = design.start[design.n_lines]
    if total == 0:
        return 0
    with nogil:
        outside = indices[0] | (last - indices[0])
        for k in range(1, total):
            outside |= indices[k] | (last - indices[k])  # negative if either is
            falls += indices[k] <= indices[k - 1]
        for i in range(1, design.n_lines):  # a fall between two lines is in order
            k = design.start[i]
            if 0 < k < design.start[i + 1]:
                falls -= indices[k] <= indices[k - 1]
    if outside < 0:
        raise ValueError(f"indices must lie between 0 and {last}")
    if falls:
        seen = np.full(design.line_length, -1, np.int32)
        design.has_duplicates = has_duplicates(design, indices, <int32_t*>address(seen))
    counts = <int32_t*>design.column_counts
    if counts:
        with nogil:
            for k in range(total):
                counts[indices[k]] += 1
    return 0


cdef bint has_duplicates(
    SparseDesign design, const index* indices, int32_t* last_line,
) noexcept nogil:
    cdef bint found = False
    for i in range(design.n_lines):
        for k in range(design.start[i], design.start[i + 1]):
            found |= last_line[indices[k]] == i
            last_line[indices[k]] = i
    return found
