"""sb3-contrib's augmented random search, made to stop and resume between updates."""

from sb3_contrib import ARS
from sb3_contrib.common.vec_env.async_eval import AsyncEval
from stable_baselines3.common.callbacks import BaseCallback


class ResumableARS(ARS):
    """ARS announces a rollout only after drawing its perturbations, too late for a checkpoint."""

    def _do_one_update(self, callback: BaseCallback, async_eval: AsyncEval | None) -> None:
        callback.on_rollout_start()
        # ARS measures its schedules against the steps of one `learn` call, not of the whole run.
        self._update_current_progress_remaining(self.num_timesteps, self._total_timesteps)
        super()._do_one_update(self._init_callback(None), async_eval)
