from libc.stdint cimport int32_t, int64_t, uint8_t


cdef extern from "kernels.h" nogil:
    enum: SWEEP_LANES, CHUNK_LINES

    ctypedef struct Line:
        Py_ssize_t count
        const int32_t* index
        const double* value

    ctypedef struct Lines:
        Py_ssize_t count
        const int64_t* start
        const int32_t* index
        const double* value
        const uint8_t* wanted

    ctypedef struct Tile:
        Py_ssize_t count, length, step
        const double* value

    ctypedef struct Planes:
        double* value
        Py_ssize_t step

    ctypedef struct Entry:
        double value
        int32_t column

    ctypedef struct RowCopy:
        const int64_t* spans
        const Entry* entries
        const double* weights
        int width

    ctypedef struct Forecast:
        double newer, older, margin

    ctypedef struct Scores:
        const double* newer
        const double* older
        const double* reach
        const double* factor
        const double* scale
        double limit
        const Forecast* forecasts
        Py_ssize_t n_forecasts

    ctypedef struct Kernels:
        double (*dot)(const Line*, const double*) noexcept nogil
        void (*axpy)(const Line*, double, const double*, double*) noexcept nogil
        void (*lanes_dot)(Line, const double*, double*) noexcept nogil
        void (*lanes_axpy)(Line, const double*, double*) noexcept nogil
        void (*lines_dot)(Lines, int, int, const double*, double*) noexcept nogil
        void (*lines_scatter)(Lines, int, int, const double*, double*) noexcept nogil
        void (*tile_dots)(Tile, int, int, Planes, Planes) noexcept nogil
        void (*tile_axpys)(Tile, int, int, Planes, Planes) noexcept nogil
        void (*add_rows)(Line, int32_t, RowCopy, double*) noexcept nogil
        Py_ssize_t (*shortlist)(
            Scores, const int32_t*, Py_ssize_t, Py_ssize_t, int32_t*
        ) noexcept nogil
        void (*exp)(Py_ssize_t, double*) noexcept nogil
        void (*log)(Py_ssize_t, double*) noexcept nogil


cdef Kernels kernels


cdef inline Line line(Py_ssize_t count, const int32_t* index, const double* value) noexcept nogil:
    cdef Line x
    x.count, x.index, x.value = count, index, value
    return x


cdef inline double line_dot(Line x, const double* z) noexcept nogil:
    return kernels.dot(&x, z)


cdef inline void line_axpy(Line x, double a, const double* weights, double* z) noexcept nogil:
    kernels.axpy(&x, a, weights, z)


cdef inline double dot(Py_ssize_t n, const double* x, const double* y) noexcept nogil:
    return line_dot(line(n, NULL, x), y)


cdef inline void axpy(Py_ssize_t n, double a, const double* x, double* y) noexcept nogil:
    line_axpy(line(n, NULL, x), a, NULL, y)
