"""Work that a test can do without, in its own process or in a worker. `patch` is a `setattr`."""


def one_layer(patch):
    from rlsuite.agents.dialogue import tiny  # transformers is slow to load

    def new_model(vocabulary, seed, whole_model=tiny.new_model):
        model = whole_model(vocabulary, seed)
        del model.model.layers[1:]
        model.config.num_hidden_layers = 1
        return model

    patch(tiny, "new_model", new_model)


def brief_evaluation(patch):
    from rlsuite.training.evaluation import budgets

    patch(budgets, "_QUICK_FACTOR", 1)


def no_reports(patch):
    from rlsuite.training.report import run_report

    patch(run_report, "write_report", lambda *_: None)


def progress_at_every_update(patch):
    from rlsuite.training import trainer

    patch(trainer, "_REFRESH_SECONDS", 0)
