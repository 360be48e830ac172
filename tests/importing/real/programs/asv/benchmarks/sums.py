def time_sum(n):
    sum(range(n))


time_sum.params = [10, 1000]
time_sum.param_names = ["n"]
