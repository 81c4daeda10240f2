"""The methods to time. Each imports its library when it is built, before the clock starts."""

import os

import numpy as np
from sklearn.compose import make_column_transformer
from sklearn.gaussian_process import GaussianProcessClassifier
from sklearn.gaussian_process.kernels import RBF, ConstantKernel
from sklearn.model_selection import GridSearchCV, GroupKFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import PowerTransformer, StandardScaler


def threads():
    return int(os.environ["OMP_NUM_THREADS"])


def without_task(remainder="passthrough"):
    return make_column_transformer(("drop", ["task"]), remainder=remainder)


def unskewed():
    """The features as our own model prepares them: standardised, then Yeo-Johnson."""
    return without_task(make_pipeline(StandardScaler(), PowerTransformer()))


def tutelage(n_jobs=None):
    from tutelage import MetaGPClassifier

    model = MetaGPClassifier(task="task", n_jobs=n_jobs, random_state=0)
    model.reading = "batch"  # as a checkout from before that parameter also reads
    return model


def exact_gp():
    return make_pipeline(unskewed(), GaussianProcessClassifier(ConstantKernel() * RBF(3.0)))


def lightgbm(learning_rate=0.03):
    """For known tasks: the task is one more column."""
    from lightgbm import LGBMClassifier

    return LGBMClassifier(
        n_estimators=200,
        num_leaves=15,
        learning_rate=learning_rate,
        n_jobs=threads(),
        random_state=0,
        verbose=-1,
    )


class TunedLightGBM:
    """Six settings, compared on three folds of whole tasks, and the best fitted to all."""

    def __init__(self):
        grid = {"num_leaves": [7, 15, 31], "learning_rate": [0.03, 0.1]}
        self.search = GridSearchCV(lightgbm(), grid, scoring="neg_log_loss", cv=GroupKFold(3))

    def fit(self, X, y):
        self.search.fit(X, y, groups=X["task"])
        return self

    def predict_proba(self, X):
        return self.search.predict_proba(X)


def pooled_lightgbm():
    """For new tasks, whose ids say nothing. On so many rows, a low rate would underfit."""
    return make_pipeline(without_task(), lightgbm(learning_rate=0.3))


def catboost():
    from catboost import CatBoostClassifier

    return CatBoostClassifier(thread_count=threads(), verbose=False, allow_writing_files=False)


class GPBoost:
    """Boosted trees, with a random intercept for each task."""

    def __init__(self):
        import gpboost

        self.library = gpboost

    def fit(self, X, y):
        effects = self.library.GPModel(
            group_data=X["task"].to_numpy(),
            likelihood="bernoulli_probit",
            num_parallel_threads=threads(),
        )
        settings = {
            "learning_rate": 0.03,
            "num_leaves": 15,
            "num_threads": threads(),
            "verbose": -1,
        }
        data = self.library.Dataset(X.drop(columns="task").to_numpy(), y)
        self.booster = self.library.train(settings, data, gp_model=effects, num_boost_round=200)
        return self

    def predict_proba(self, X):
        features, tasks = X.drop(columns="task").to_numpy(), X["task"].to_numpy()
        p = self.booster.predict(features, group_data_pred=tasks)["response_mean"]
        return np.column_stack([1 - p, p])
