"""Fetching from and pushing to a remote, by path, HTTP(S) or ssh.

Git's protocol is spoken here rather than by dulwich's clients, which force pushes, send whole blobs and
cannot be held to a deadline.
"""

from agentctx._core.credentials import Credentials
from agentctx._git.transport.faults import LostRace
from agentctx._git.transport.protocol import Advertised
from agentctx._git.transport.remote import Remote, origin

__all__ = ["Advertised", "Credentials", "LostRace", "Remote", "origin"]
