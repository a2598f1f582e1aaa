"""Many classes from few outputs: a strategy is a code matrix and a decoder."""

from svmlab.multiclass.strategies import (
    STRATEGIES,
    CrammerSinger,
    Dag,
    Ecoc,
    OneVsOne,
    OneVsRest,
    Strategy,
    Tree,
    WestonWatkins,
)

__all__ = [
    "STRATEGIES",
    "CrammerSinger",
    "Dag",
    "Ecoc",
    "OneVsOne",
    "OneVsRest",
    "Strategy",
    "Tree",
    "WestonWatkins",
]
