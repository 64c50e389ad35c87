"""A rig that also reads diagnostics and calls services."""

import sys

from std_srvs.srv import Trigger

from landmark2vec_ros.nodes.rig import Rig


class Probe(Rig):
    def status(self, name, text=""):
        """The first diagnostic status of that name, from now on, whose message holds the text."""
        self.reports.clear()

        def found():
            statuses = (status for report in self.reports for status in report.status)
            return next((status for status in statuses if status.name == name and text in status.message), None)

        self.wait(found, f"{name} to say {text!r}", 30)
        return found()

    def call(self, service, kind=Trigger, **request):
        client = self.node.create_client(kind, service)
        self.wait(client.service_is_ready, service)
        future = client.call_async(kind.Request(**request))
        self.wait(future.done, f"a reply from {service}")
        self.node.destroy_client(client)
        return future.result()

    def finish(self, command):
        """Run a command to its end, while the rig's timers go on."""
        running = self.run(list(map(str, command)))
        self.wait(lambda: running.process.poll() is not None, "the command to end", 120)
        self.stop(running, None)
        return running

    def start_without(self, module, name, parameters):
        """Start a node in an interpreter that cannot import a module."""
        code = f"import sys; sys.modules['{module}'] = None; from landmark2vec_ros.nodes.__main__ import run"
        arguments = [part for key, value in parameters.items() for part in ("-p", f"{key}:={value}")]
        return self.run([sys.executable, "-c", f"{code}; sys.exit(run('{name}'))", "--ros-args", *arguments])

    def until(self, done, repeat, what):
        """Do something 20 times a second, as a driver would, until `done()` is true."""
        timer = self.node.create_timer(0.05, repeat)
        self.wait(done, what)
        self.node.destroy_timer(timer)


def values(status):
    return {pair.key: pair.value for pair in status.values}
