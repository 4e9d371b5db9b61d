"""Forgetting after a switch of task, against the similarity of the two tasks.

One teacher holds both tasks, a unit for each. The student shares its hidden units between them,
and has output weights for each task. It forgets most when the tasks are neither alike nor
unrelated. Lee, Goldt and Saxe (2021).
"""

import numpy as np

import tutelage as tl

first_task = tl.Problem(
    teacher=tl.Committee(units=2, activation="erf", output_weights=[1, 0]),
    student=tl.Committee(units=2, activation="erf", output_weights=[0.5, 0.01]),
    rule=tl.rules.SGD(learning_rate=1.0, output_rate=1.0),
    start=tl.RandomStart(Q=1e-3),
    error_scale=0.5,
)
SWITCH, END = 100, 300
SIMILARITIES = np.linspace(0, 1, 21)


def both_tasks(problem, job, similarity, size, runs):
    """The error on each task, from a job that is tl.solve or tl.simulate."""
    problem = problem.replace({"start.T": [[1, similarity], [similarity, 1]]})
    before = job(problem, times=np.linspace(0, SWITCH, 51), size=size, runs=runs, rng=0)
    second_task = problem.replace(
        {"teacher.output_weights": [0, 1], "student.output_weights": [0.01, 0.01]}
    )
    after = job(second_task.continue_from(before), times=np.linspace(SWITCH, END, 101), rng=0)
    with_old_outputs = after.assign(output_weights=before.output_weights[:, -1].drop_vars("time"))
    old = tl.error(with_old_outputs, teacher=[1, 0])
    first = old.combine_first(before.error)
    return {"first": first, "second": after.error.reindex_like(first)}


def main(similarities=SIMILARITIES, size=5000, runs=4):
    grid = {"job": [tl.solve, tl.simulate], "similarity": similarities}
    errors = tl.sweep(both_tasks, first_task, grid, size=size, runs=runs).mean("run")
    theory, simulated = errors.sel(job="solve"), errors.sel(job="simulate")

    figure, (left, right) = tl.panels(1, 2)
    middle = {"similarity": similarities[len(similarities) // 2]}
    for task, colour in zip(["first", "second"], tl.COLOURS, strict=False):
        left.plot(errors.time, theory[task].sel(middle), color=colour, label=f"{task} task")
        left.plot(errors.time, simulated[task].sel(middle), "o", c=colour, mfc="w", markevery=5)
    title = f"similarity {middle['similarity']:g}"
    tl.style_axes(left, title, yscale="log", xlabel=r"time $\alpha$", ylabel="error")

    right.plot(similarities, theory["first"][:, -1], label="theory")
    right.plot(similarities, simulated["first"][:, -1], "o", label=f"{runs} runs at $N = {size}$")
    tl.style_axes(right, xlabel="similarity $T_{12}$", ylabel="final error on the first task")
    print(*tl.save_figure(figure, "forgetting"))
    return theory, simulated


if __name__ == "__main__":
    main()
