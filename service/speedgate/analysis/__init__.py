from speedgate.analysis.changes.steps import change_points

__all__ = ["change_points"]
