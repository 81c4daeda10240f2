"""GPyTorch's variational linear model of coregionalisation, as a multi-task classifier."""

import gpytorch
import numpy as np
import pandas as pd
import torch
from gpytorch import kernels, variational

from benchmarks.speed.methods import threads, unskewed

LATENTS = 3
INDUCING_POINTS = 96
BATCH_ROWS = 512
LEARNING_RATE = 0.03


class Latents(gpytorch.models.ApproximateGP):
    def __init__(self, inducing_points, n_tasks):
        batch, features = torch.Size([LATENTS]), inducing_points.shape[-1]
        posterior = variational.CholeskyVariationalDistribution(INDUCING_POINTS, batch_shape=batch)
        independent = variational.VariationalStrategy(self, inducing_points, posterior)
        super().__init__(variational.LMCVariationalStrategy(independent, n_tasks, LATENTS))
        ard = kernels.RBFKernel(ard_num_dims=features, batch_shape=batch)
        ard.lengthscale = np.sqrt(features)  # the default of 0.69 starts it far behind
        self.kernel = kernels.ScaleKernel(ard, batch_shape=batch)
        self.mean = gpytorch.means.ConstantMean(batch_shape=batch)

    def forward(self, x):
        return gpytorch.distributions.MultivariateNormal(self.mean(x), self.kernel(x))


class VariationalLMC:
    """Single precision, learned inducing points, and the inputs that our own model gets."""

    def __init__(self):
        torch.set_num_threads(threads())
        torch.manual_seed(0)
        self.likelihood = gpytorch.likelihoods.BernoulliLikelihood()
        torch.optim.Adam([torch.zeros(1)])  # the first optimiser spends seconds on imports

    def epochs(self, X, y):
        """Train for as long as the caller asks, pausing after each epoch."""
        self.scaler, self.tasks = unskewed().fit(X), pd.Index(X["task"].unique())
        x, task, y = *self._tensors(X), torch.tensor(y, dtype=torch.float32)
        starts = [x[torch.randperm(len(x))[:INDUCING_POINTS]] for _ in range(LATENTS)]
        self.latents = Latents(torch.stack(starts), len(self.tasks))
        bound = gpytorch.mlls.VariationalELBO(self.likelihood, self.latents, len(y))
        optimiser = torch.optim.Adam(bound.parameters(), lr=LEARNING_RATE)
        while True:
            self.latents.train()
            for rows in torch.randperm(len(y)).split(BATCH_ROWS):
                optimiser.zero_grad()
                (-bound(self.latents(x[rows], task_indices=task[rows]), y[rows])).backward()
                optimiser.step()
            yield

    @torch.no_grad()
    def predict_proba(self, X):
        self.latents.eval()
        batches = zip(*(part.split(BATCH_ROWS) for part in self._tensors(X)), strict=True)
        p = torch.cat([self.likelihood(self.latents(x, task_indices=t)).probs for x, t in batches])
        return np.column_stack([1 - p.numpy(), p.numpy()])

    def _tensors(self, X):
        x = torch.tensor(self.scaler.transform(X), dtype=torch.float32)
        return x, torch.tensor(self.tasks.get_indexer(X["task"]))
