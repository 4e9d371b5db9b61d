"""The reinforcement-learning perceptron on the sphere, and its phases in reward and penalty.

An episode is rewarded only if all of its decisions are right, and is penalised otherwise. A penalty
adds noise, which can hold a beginner at a poor fixed point although a good one exists.
Patel, Lee, Sarao Mannelli, Goldt and Saxe (2023).
"""

import numpy as np

import tutelage as tl


def all_correct(outputs, labels):
    return float((outputs == labels).all())


@tl.rule(feedback=all_correct)
def reinforce(unit, reward=1.0, penalty=0.0, episode_length=12):
    return (reward if unit.feedback else -penalty) * unit.output / episode_length


unit = tl.Committee(activation="sign")
problem = tl.Problem(unit, unit, reinforce(), tl.Overlaps(Q=1.0, R=0.0), spherical=True)


def main(rewards=(0.1, 0.4, 0.8, 1.2, 1.6, 2.0), size=1000, until=2e4):
    figure, (left, right) = tl.panels(1, 2)
    times = np.linspace(0, until, 201)
    for penalty in (0.2, 0.6):
        own = problem.replace({"rule.penalty": penalty})
        runs = tl.simulate(own, times=times, size=size, runs=4, rng=0)
        tl.plot(tl.solve(own, times=times, effort=8), runs, ax=left)

    tl.style_axes(left, ylim=(0, 0.8))

    # At the first fold a poor attractor appears, and at the second the good one vanishes.
    grid = {"rule.reward": rewards}
    folds = tl.sweep(tl.bifurcations, problem, grid, parameter="rule.penalty", between=(0.05, 1.5))
    low, high = folds.value[:, 0], folds.value[:, 1]
    phases = {"easy": (0, low), "hard: two attractors": (low, high), "fails": (high, 1.5)}
    for name, edges in phases.items():
        right.fill_between(rewards, *edges, alpha=0.4)
        right.text(np.mean(rewards), (np.mean(edges[0]) + np.mean(edges[1])) / 2, name, ha="center")
    tl.style_axes(right, xlabel="reward", ylabel="penalty", xmargin=0, ylim=(0, 1.5))
    print(*tl.save_figure(figure, "reinforcement"))
    return folds


if __name__ == "__main__":
    main()
