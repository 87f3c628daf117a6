"""Commands that can reach loopback alone, with a trace of every address that they aim at."""

import ipaddress
import re
import shutil
import subprocess

_TRACE = ["strace", "--follow-forks", "--seccomp-bpf", "--quiet=all", "--signal=none", "-s0"]
_CALLS = "--trace=connect,sendto,sendmsg,sendmmsg"


def _works(*command):
    return shutil.which(command[0]) and not subprocess.run(command, capture_output=True).returncode


class Isolation:
    """A network namespace and a tracer, each where the machine allows it."""

    def __init__(self, folder):
        self._folder, self._count, self._holder, self._enter = folder, 0, None, []
        self.is_traced = bool(_works(*_TRACE, _CALLS, "true"))
        if _works("unshare", "-rn", "ip", "link", "set", "lo", "up"):
            hold = ["unshare", "-rn", "sh", "-c", "ip link set lo up && echo && cat"]
            self._holder = subprocess.Popen(hold, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
            self._holder.stdout.readline()
            self._enter = ["nsenter", f"-t{self._holder.pid}", "-U", "-n", "--preserve-credentials"]

    def wrap(self, *command):
        self._count += 1
        # The tracer goes aside as a grandchild, so that the process started is the command's own.
        tracer = [*_TRACE, _CALLS, "-DD", f"--output={self._folder / f'trace-{self._count}'}"]
        return [*self._enter, *tracer * self.is_traced, *map(str, command)]

    def addresses(self):
        """A namespace hides an attempt to leave, but the trace shows it."""
        text = "".join(trace.read_text() for trace in self._folder.glob("trace-*"))
        return set(re.findall(r'(?:inet_addr\(|inet_pton\(AF_INET6, )"([^"]+)"', text))

    def outside_addresses(self):
        found = map(ipaddress.ip_address, self.addresses())
        return {str(ip) for ip in found if not (getattr(ip, "ipv4_mapped", 0) or ip).is_loopback}

    def close(self):
        if self._holder:
            self._holder.communicate()
