from gpu_core.engine.observer import Observer


class Recorder(Observer):
    def __init__(self, suspend_after=None):
        self.stages, self.reports, self.checkpoints = [], [], []
        self._steps_left = suspend_after

    def stage(self, stage):
        self.stages.append(stage)

    def progress(self, progress):
        self.reports.append(progress)

    def checkpointed(self, folder, fraction):
        self.checkpoints.insert(0, (folder, fraction))

    def should_suspend(self):
        if self._steps_left is not None:
            self._steps_left -= 1
        return self._steps_left == 0
