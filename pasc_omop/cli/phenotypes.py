"""The commands `train` and `score`, of the adult and the pediatric study."""

from typer import Context, Typer

import pasc_omop
from pasc_omop.cli import options, printing
from pasc_omop.cli.startup import import_xgboost_alone

STUDIES = {
    "adult": "Which adults probably have Long COVID, and when.",
    "pediatric": "Which children probably have PASC or MIS-C.",
}


def commands(study: str) -> Typer:
    app, print_result = Typer(no_args_is_help=True), getattr(printing, f"print_{study}")

    @app.command()
    @options.taking("db", "model", "out", *options.RUN, "seed")
    def train(context: Context) -> None:
        """Train and validate a model, save it, and publish its scores."""
        with options.running(context) as settings:
            result = getattr(pasc_omop, f"{study}_train")(
                options.address(settings),
                model=options.required(settings.model, "model"),
                out=settings.out,
                settings=settings,
            )
        print_result(result)

    @app.command()
    @options.taking("db", "model", "out", "trial", *options.RUN)
    def score(context: Context) -> None:
        """Publish everyone's scores under a saved model."""
        with options.running(context) as settings:
            import_xgboost_alone()
            result = getattr(pasc_omop, f"{study}_score")(
                options.address(settings),
                model=options.required(settings.model, "model"),
                out=settings.out,
                trial=settings.trial,
                settings=settings,
            )
        print_result(result)

    return app
