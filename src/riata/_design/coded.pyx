"""Categorical columns as their codes, beside numeric columns, all read in place.

X is a row of *terms*. A term has one feature for each level, and in each row at most one entry:
in the feature that the row's code names, with the row's value. So a chunk of rows is multiplied
one term at a time, and the indicators of the levels are never written out.
"""

from libc.stdint cimport int8_t, int16_t, int32_t, int64_t
from libc.string cimport memset

from riata._design.columns cimport Columns, is_full
from riata._design.dense cimport DenseDesign, Strip, as_doubles, entry
from riata._design.stored cimport Chunk, StoredDesign
from riata._kernels.memory cimport address, extend, pieces
from riata._kernels.runner cimport Runner
from riata._kernels.simd cimport CHUNK_LINES, axpy, dot

from collections import namedtuple

import numpy as np

from riata._design.sparse import SparseDesign, sparse_gram_cost

Term = namedtuple("Term", ["codes", "width", "values"])
Term.__doc__ = """`codes` are integers under `width`, or -1 for no entry; None stands for zeros.
`values` are numbers of any type; None stands for ones."""


cdef struct Located:  # where one term lies
    const char* codes  # or NULL
    Py_ssize_t code_size
    Strip values       # whose `data` may be NULL
    Py_ssize_t first, width  # of its features


cdef struct Gathering:
    void* design
    void* out
    void* runner
    const int64_t* terms  # those that have a wanted feature


cdef class CodedDesign(StoredDesign):
    """Its lines are its rows."""

    cdef readonly list terms
    cdef const Located* located
    cdef Py_ssize_t n_terms
    cdef const int64_t* counts  # of each feature's entries

    def __init__(self, Py_ssize_t n_rows, terms):
        self.by_columns, self.sparse = False, True
        self.terms, self.n_terms = [checked(term, n_rows) for term in terms], len(terms)
        self.set_shape(n_rows, sum([term.width for term in terms]))
        table = np.zeros(self.n_terms * sizeof(Located), np.uint8)
        counts = np.concatenate([count_entries(term, n_rows) for term in self.terms])
        self.owner, self.entries = (table, counts), counts.sum()
        self.located, self.counts = <Located*>address(table), <int64_t*>address(counts)
        locate(self.terms, <Located*>self.located)
        # Any gather costs a pass over the codes of its terms.
        self.gather_entries = max(2.0**17, n_rows, self.entries / 4)

    def reads_every_entry(self, coefs):
        return False

    def by_rows(self):
        rows = self.to_matrix().tocsr()
        return SparseDesign(rows.data, rows.indices, rows.indptr, rows.shape, False)

    def transposed(self):
        return self.by_rows().transposed()

    def submatrix(self, features):
        return CodedSubmatrix(self.terms, features)

    def mean_row_length(self):
        return self.entries / self.n_rows  # since nearly every row has an entry in every term

    def gram_cost(self, n_folds, budget):
        return sparse_gram_cost(self, n_folds, budget)

    cdef Py_ssize_t column_entries(self, Py_ssize_t j) noexcept nogil:
        return self.counts[j]

    cdef int add_product(self, Chunk chunk) except -1 nogil:
        cdef int32_t codes[CHUNK_LINES]
        cdef double converted[CHUNK_LINES]
        cdef const double* values
        count = chunk.last - chunk.first
        for t in range(self.n_terms):
            term, own, values = self.located + t, chunk, NULL
            if chunk.along:
                own.source += term.first * chunk.width
            else:
                own.target += term.first * chunk.width
            if term.values.data:
                values = as_doubles(term.values, chunk.first, count, converted)
            if not term.codes and chunk.width == 1:
                add_numbers(own, count, values)
                continue
            read_codes(term, chunk.first, count, codes)
            if chunk.width == 1:  # a constant width lets the compiler unroll and vectorise
                add_levels(own, 1, count, codes, values)
            elif chunk.width == 4:
                add_levels(own, 4, count, codes, values)
            else:
                add_levels(own, 8, count, codes, values)
        return 0

    cdef int gather(
        self, Py_ssize_t count, const int32_t* features, const double* shifts, Columns out,
        Runner runner,
    ) except -1 nogil:
        """`out.slots` has each wanted feature's slot plus 1, and 0 for the others."""
        cdef Py_ssize_t n_wanted = 0
        first = out.count
        extend(out, &out.slots, 0, self.n_columns + 1)
        extend(out, &out.cursors, 0, first + count + self.n_terms)
        slots = out.slots + 1  # so that a code of -1 can be looked up
        for k in range(count):
            out.append(self.counts[features[k]], shifts[k])
            slots[features[k]], out.cursors[first + k] = first + k + 1, out.start[first + k]
        terms = out.cursors + out.count
        for t in range(self.n_terms):
            if any_wanted(slots + self.located[t].first, self.located[t].width):
                terms[n_wanted], n_wanted = t, n_wanted + 1
        work = Gathering(<void*>self, <void*>out, <void*>runner, terms)
        return runner.run(gather_job, &work, n_wanted)


class CodedSubmatrix:
    """For `Design.submatrix`: only the rows that are picked are written out."""

    def __init__(self, terms, features):
        self.terms, self.features = terms, features

    def __getitem__(self, rows):
        terms = [Term(pick(t.codes, rows), t.width, pick(t.values, rows)) for t in self.terms]
        return CodedDesign(len(rows), terms).take(self.features).tocsr()


cdef object pick(array, rows):
    return None if array is None else array[rows]


cdef object checked(term, Py_ssize_t n_rows):
    """The term with contiguous arrays, once it is sure that no code leads outside it."""
    codes, width, values = term
    if any([array is not None and array.shape != (n_rows,) for array in (codes, values)]):
        raise ValueError("a term needs one code and one value for each row")
    if codes is None and (values is None or width != 1):
        raise ValueError("a term with no codes is one column of values")
    if codes is not None:
        if codes.dtype not in (np.int8, np.int16, np.int32):
            raise TypeError(f"codes must be integers of at most 32 bits, not {codes.dtype}")
        if codes.min(initial=0) < -1 or codes.max(initial=-1) >= width:
            raise ValueError(f"codes must lie between -1 and {width - 1}")
        codes = np.require(codes, None, ["C", "A"])
    return Term(codes, width, None if values is None else np.ascontiguousarray(values))


cdef object count_entries(term, Py_ssize_t n_rows):
    if term.codes is None:
        return np.array([n_rows], np.int64)
    cdef int32_t codes[CHUNK_LINES]
    cdef Located located
    located.codes, located.code_size = <char*>address(term.codes), term.codes.itemsize
    counts = np.zeros(term.width + 1, np.int64)
    totals = <int64_t*>address(counts) + 1
    for piece in range(pieces(n_rows, CHUNK_LINES)):
        count = min(n_rows - piece * CHUNK_LINES, CHUNK_LINES)
        read_codes(&located, piece * CHUNK_LINES, count, codes)
        for code in codes[:count]:
            totals[code] += 1
    return counts[1:]


cdef int locate(list terms, Located* out) except -1:
    cdef Py_ssize_t first = 0
    for codes, width, values in terms:
        out.first, out.width = first, width
        if codes is not None:
            out.codes, out.code_size = <char*>address(codes), codes.itemsize
        if values is not None:
            out.values = (<DenseDesign>DenseDesign(values[:, None])).strip(0)
        first += out.width
        out += 1
    return 0


cdef inline void read_codes(
    const Located* term, Py_ssize_t first, Py_ssize_t count, int32_t* out,
) noexcept nogil:
    codes = term.codes + first * term.code_size
    if not term.codes:
        memset(out, 0, count * sizeof(int32_t))
    elif term.code_size == 1:
        for i in range(count):
            out[i] = (<const int8_t*>codes)[i]
    elif term.code_size == 2:
        for i in range(count):
            out[i] = (<const int16_t*>codes)[i]
    else:
        for i in range(count):
            out[i] = (<const int32_t*>codes)[i]


cdef inline void add_numbers(Chunk chunk, Py_ssize_t count, const double* values) noexcept nogil:
    if not chunk.along:
        chunk.target[0] += dot(count, values, chunk.source)
    elif chunk.source[0] != 0:
        axpy(count, chunk.source[0], values, chunk.target)


cdef inline void add_levels(
    Chunk chunk, int width, Py_ssize_t count, const int32_t* codes, const double* values,
) noexcept nogil:
    """Each row takes from its level, or adds to it. `chunk` points at the term's first level."""
    cdef double lanes[8]  # a copy, which the compiler knows cannot overlap the target
    cdef Py_ssize_t i, k, level
    for i in range(count):
        level = codes[i]
        if level < 0:
            continue
        source = chunk.source + (level if chunk.along else i) * width
        target = chunk.target + (i if chunk.along else level) * width
        for k in range(width):
            lanes[k] = source[k]
        if values:
            for k in range(width):
                lanes[k] *= values[i]
            if chunk.squares:
                lanes[2] *= values[i]
        for k in range(width):
            target[k] += lanes[k]


cdef inline bint any_wanted(const int32_t* slots, Py_ssize_t width) noexcept nogil:
    for slot in slots[:width]:
        if slot:
            return True
    return False


cdef int gather_job(void* context, Py_ssize_t number) except -1 nogil:
    work = <Gathering*>context
    (<Runner>work.runner).poll()
    gather_term((<CodedDesign>work.design).located + work.terms[number], <Columns>work.out)
    return 0


cdef void gather_term(const Located* term, Columns out) noexcept nogil:
    """Fill the wanted columns of one term, in one pass over its codes."""
    cdef int32_t codes[CHUNK_LINES]
    cdef int32_t found[CHUNK_LINES]
    cdef double converted[CHUNK_LINES]
    cdef Py_ssize_t first, count, n_found
    slots = out.slots + 1 + term.first
    for piece in range(pieces(out.n_rows, CHUNK_LINES)):
        first, n_found = piece * CHUNK_LINES, 0
        count = min(out.n_rows - first, CHUNK_LINES)
        if not term.codes:
            target = out.values + out.start[slots[0] - 1] + first
            axpy(count, 1, as_doubles(term.values, first, count, converted), target)
            continue
        read_codes(term, first, count, codes)
        for i in range(count):  # with no branch on a row, since none could be predicted
            found[n_found] = i
            n_found += (slots[codes[i]] != 0) & (codes[i] >= 0)
        for row in found[:n_found]:
            value = entry(term.values, first + row) if term.values.data else 1.0
            put(out, slots[codes[row]] - 1, first + row, value)


cdef inline void put(Columns out, Py_ssize_t slot, Py_ssize_t row, double value) noexcept nogil:
    if is_full(out, slot):
        out.values[out.start[slot] + row] += value
    else:
        out.rows[out.cursors[slot]], out.values[out.cursors[slot]] = row, value
        out.cursors[slot] += 1
