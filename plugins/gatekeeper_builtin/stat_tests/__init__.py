from gatekeeper.api import StatTest
from gatekeeper_builtin.stat_tests.auto import auto
from gatekeeper_builtin.stat_tests.folds import corrected_t, five_by_two_t, welch_t
from gatekeeper_builtin.stat_tests.means import delong, paired_t
from gatekeeper_builtin.stat_tests.resampling import bootstrap, permutation
from gatekeeper_builtin.stat_tests.score import score
from gatekeeper_builtin.stat_tests.shares import mcnemar, mcnemar_exact
from gatekeeper_builtin.stat_tests.signed_ranks import wilcoxon

STAT_TESTS = [
    StatTest("auto", auto, limits=True, weights=True, groups=True, dependence=True),
    StatTest("score", score, limits=True, weights=True, groups=True, dependence=True),
    StatTest("mcnemar", mcnemar),
    StatTest("mcnemar_exact", mcnemar_exact, margins=False),
    StatTest("delong", delong, metrics=("roc_auc",), limits=True, dependence=True),
    StatTest("paired_t", paired_t, dependence=True, folds=True),
    StatTest("bootstrap", bootstrap, limits=True, weights=True, groups=True),
    StatTest("permutation", permutation, margins=False, weights=True, groups=True),
    StatTest("corrected_t", corrected_t, metrics=(), limits=True, folds=True),
    StatTest("five_by_two_t", five_by_two_t, metrics=(), folds=True),
    StatTest("wilcoxon", wilcoxon, metrics=(), folds=True, signs=True),
    StatTest("welch_t", welch_t, metrics=(), limits=True, runs=True),
]
