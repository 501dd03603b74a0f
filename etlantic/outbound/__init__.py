"""HTTP requests that the runtime makes, and the policy that they obey."""

from etlantic.outbound.policy import OutboundPolicy
from etlantic.outbound.transport import Endpoint, Reply, Request
from etlantic.outbound.webhook import Webhook

__all__ = ["Endpoint", "OutboundPolicy", "Reply", "Request", "Webhook"]
