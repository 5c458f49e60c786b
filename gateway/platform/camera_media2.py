"""Listing the profiles of a camera that has only ONVIF's second media service, as Profile T allows."""

from typing import Any

NAMESPACE = "http://www.onvif.org/ver20/media/wsdl"
_FIRST = "http://www.onvif.org/ver10/media/wsdl"
_SCHEMA = "http://www.onvif.org/ver10/schema"


class AsMedia2:
    """A zeep plugin that translates `GetProfiles` to Media2 and back, since the library has no WSDL for it."""

    def egress(self, envelope: Any, headers: Any, operation: Any, options: Any) -> tuple[Any, Any]:
        call = envelope.find("{*}Body/*")
        call.tag = f"{{{NAMESPACE}}}GetProfiles"
        call.append(call.makeelement(f"{{{NAMESPACE}}}Type"))
        call[0].text = "PTZ"
        for action in envelope.findall("{*}Header/{*}Action"):
            action.text = action.text.replace(_FIRST, NAMESPACE)
        return envelope, {name: value.replace(_FIRST, NAMESPACE) for name, value in headers.items()}

    def ingress(self, envelope: Any, headers: Any, operation: Any) -> tuple[Any, Any]:
        for answer in envelope.findall("{*}Body/{*}GetProfilesResponse"):
            answer.tag = f"{{{_FIRST}}}GetProfilesResponse"
            for profile in answer.findall("{*}Profiles"):
                profile.tag = f"{{{_FIRST}}}Profiles"
                configurations = profile.findall("{*}Configurations/{*}PTZ")
                for configuration in configurations:
                    configuration.tag = f"{{{_SCHEMA}}}PTZConfiguration"
                profile[:] = [profile.makeelement(f"{{{_SCHEMA}}}Name"), *configurations]
        return envelope, headers
