from blindtune.reporting.story import Story


class ClusterStory(Story):
    def answer(self):
        yield str(self.record.summary) + str((self.findings["classes"] or {}).get("recovery"))

    def evidence(self):
        yield "x"

    def method(self):
        return ""
