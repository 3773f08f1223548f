"""Ridge and least squares by linear algebra, with no coordinate descent.

`route` is the entry, and `methods` chooses. `standard` reduces every option to the form
|t - Z u|^2 / 2 + alpha |u|^2 / 2. `gram`, `kernel` and `singular` solve that by a decomposition,
`mixed` by a rough one that it refines, and `krylov` and `whitened` by products with Z alone.
"""
