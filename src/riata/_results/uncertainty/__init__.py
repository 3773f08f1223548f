"""The results that say how sure an answer is: of `stability_selection` and of `infer`."""
