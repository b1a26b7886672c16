"""Plots the five states over each recording: python plot_study.py RECORDINGS states.png"""

import sys

import matplotlib.pyplot as plt

import affectd

STATES = ["interested", "neutral", "confused", "frustrated", "bored"]

table = affectd.analyze(sys.argv[1]).to_dataframe()
table.loc[table.state == "unknown", STATES] = 0  # not knowing is a gap, and not a tie
lessons = table.groupby("lesson")
figure, rows = plt.subplots(len(lessons), sharex=True, squeeze=False, layout="constrained")
figure.set_size_inches(10, 1 + 1.5 * len(lessons))
for (axes,), (lesson, seconds) in zip(rows, lessons, strict=True):
    axes.stackplot(seconds.offset_s, seconds[STATES].T, labels=STATES, step="pre")
    axes.set(title=lesson, ylabel="probability", ylim=(0, 1))
axes.set_xlabel("seconds")
figure.legend(*axes.get_legend_handles_labels(), loc="outside upper center", ncols=5)
figure.savefig(sys.argv[2])
