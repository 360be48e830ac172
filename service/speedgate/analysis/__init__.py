from speedgate.analysis.steps import change_points

__all__ = ["change_points"]
