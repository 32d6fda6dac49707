"""Figures of merit fit to publish, and the verdicts in words."""

from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from spectra.analyses.analysis import list_marked
from spectra.analyses.classify.judge import FEWEST_FOR_FIRM, UNASSIGNED
from spectra.analyses.groups import cross_table
from spectra.core.arrays import Array, texts
from spectra.core.errors import counted, listing
from spectra.core.labelled import over

METHOD_NAMES = {
    "lda": "LDA",
    "shrinkage": "Shrinkage LDA",
    "mixture": "A Gaussian mixture",
    "forest": "A random forest",
    "plsda": "PLS-DA",
    "simca": "SIMCA",
    "mahalanobis": "Mahalanobis distance",
}
Z95 = 1.959964


def object_verdicts(result: xr.Dataset, objects: Array, keys: Array) -> dict[str, Any]:
    """One verdict for each object: that of more than half its replicates. Without a key, it has its first's name."""
    owners = pd.factorize(objects)[0]
    names = np.where(keys != "", keys, result["sample"].values)[np.unique(owners, return_index=True)[1]]
    codes, said = pd.factorize(result["predicted"].values)
    votes = cross_table(owners, codes, (len(names), len(said)))
    share = votes.max(axis=1) / votes.sum(axis=1)
    verdicts = np.where(share > 0.5, texts(said)[votes.argmax(axis=1)], UNASSIGNED)
    return over("object", object=texts(names), object_verdict=verdicts, object_disagrees=share < 1)


def performance(result: xr.Dataset, codes: Array, objects: int) -> dict[str, Any]:
    """`accuracy` and the confusion are of the best class. The three outcomes are of the verdicts."""
    classes, tested = result["class"].values, result["cross_validated"].values
    best, said, uncertain = (result[name].values[tested] for name in ("best_class", "predicted", "uncertain"))
    called = pd.Index(classes).get_indexer(best)  # -1 where there was nothing to judge by
    confusion = cross_table(codes, called, (len(classes), len(classes)))
    right, members, calls = np.diag(confusion), np.bincount(codes), confusion.sum(axis=0)
    accuracy = right.sum() / len(codes)
    # Wilson's interval, on objects: replicates are not independent trials.
    half = Z95 * np.sqrt(accuracy * (1 - accuracy) / objects + Z95**2 / (4 * objects**2))
    interval = (accuracy + Z95**2 / (2 * objects) + np.array([-half, half])) / (1 + Z95**2 / objects)
    specificity = 1 - (calls - right) / (len(codes) - members)
    assigned = np.isfinite(result["confidence"].values[tested])
    wrong, firm = assigned & (said != classes[codes]), assigned & ~uncertain
    return {
        "predicted_class": classes,
        **over("class predicted_class", confusion=confusion),
        **over("class", members=members, sensitivity=right / members, specificity=specificity),
        **over("", accuracy=accuracy, balanced_accuracy=np.mean(right / members)),
        **over("", majority_rate=members.max() / len(codes)),
        **over("bound", accuracy_interval=interval.clip(0, 1)),
        **over("", right=np.sum(assigned & ~wrong), wrong=wrong.sum(), unassigned=np.sum(~assigned)),
        **over("", firm=firm.sum(), firm_wrong=np.sum(firm & wrong)),
    }


def performance_in_words(result: xr.Dataset) -> list[str]:
    attrs, classes, members = result.attrs, result["class"].values, result["members"].values
    scheme = "leave-one-out" if attrs["cv"] == "loo" else f"{attrs['cv']}-fold validation"
    right, wrong, unassigned, firm = (int(result[name]) for name in ("right", "wrong", "unassigned", "firm"))
    low, high = result["accuracy_interval"].values
    lines = [
        f"{METHOD_NAMES[attrs['method']]} on {attrs['features']} {attrs['space']} gives {right:,} of "
        f"{members.sum():,} samples their own {attrs['label']} under {scheme}, {wrong:,} a wrong one, and leaves "
        f"{unassigned:,} unassigned. Of {counted(firm, 'firm verdict')}, {int(result['firm_wrong']):,} proved wrong.",
        f"The best class, fitting or not, is right for {result['accuracy']:.1%} (95 % interval {low:.0%} to "
        f"{high:.0%}; balanced {result['balanced_accuracy']:.0%}; the largest class alone gives "
        f"{result['majority_rate']:.0%}).",
    ]
    if "permutation_p" in result:
        lines.append(f"Against shuffled labels, p = {result['permutation_p']:.3g} (by {attrs['permuted_method']}).")
    if "candidate" in result:
        tried = zip(result["candidate"].values, result["candidate_accuracy"].values, strict=True)
        lines.append(
            f"Chose {attrs['method']}, the simplest method that no other clearly beats (tried: "
            f"{listing(f'{name} {share:.0%}' for name, share in tried)}). Each fold made this choice anew."
        )
    if np.isfinite(share := float(result["strangers_accepted"])):
        each = result["accepted_if_left_out"].values
        worst = [f"{classes[code]} {each[code]:.0%}" for code in np.argsort(-each) if each[code] >= 0.1]
        lines.append(
            f"With their own {attrs['label']} left out of the model, {share:.0%} of the samples are wrongly given "
            f"another{f' ({listing(worst)})' if worst else ''}."
        )
    if (split := result["parts"].values > 1).any():
        found = (f"{name} ({count})" for name, count in zip(classes[split], result["parts"].values[split], strict=True))
        lines.append(f"Made of several sub-groups: {listing(found, 12)}.")
    if (small := members < max(attrs["fewest_for_own_spread"], FEWEST_FOR_FIRM)).any():
        lines.append(
            f"Too small for a spread of their own, and so judged with the pooled one: {listing(classes[small], 12)}."
        )
    if (members == 1).any():
        lines.append(
            f"With one member, these can never be right when it is held out: {listing(classes[members == 1], 12)}."
        )
    return lines


def _with_doubt(sample: object, uncertain: bool, reason: str) -> str:
    return f"{sample} ({'uncertain: ' if uncertain else ''}{reason})" if reason else str(sample)


def assignments_in_words(result: xr.Dataset, unknown: Array | bool) -> list[str]:
    """A line for each class that unknowns went to."""
    lines = []
    for name in [*result["class"].values, UNASSIGNED] if np.any(unknown) else []:
        shown, count = list_marked(result, (result["predicted"].data == name) & unknown, 15, _with_doubt)
        if count:
            verb = "Unassigned" if name == UNASSIGNED else f"Assigned to {name}"
            lines.append(f"{verb} ({counted(count, 'sample')}): {shown}.")
    if "object" in result and (disagrees := result["object_disagrees"].values).any():
        lines.append(f"Replicates disagree for: {listing(result['object'].values[disagrees], 15)}.")
    return lines
