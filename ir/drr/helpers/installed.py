"""This module offers the helpers of installed plug-ins, each of which is imported when a pattern first calls for it."""

from collections.abc import Iterator, Mapping

from ir import plugins
from ir.drr.helpers.user import UserHelper


class InstalledHelpers(Mapping[str, UserHelper]):
    """InstalledHelpers lacks a helper that cannot be loaded, so its rules list it as missing."""

    def __init__(self) -> None:
        self._entries = plugins.entry_points("helpers")

    def __getitem__(self, name: str) -> UserHelper:
        function = self._entries[name].load_or_warn(plugins.as_function)
        if function is None:
            raise KeyError(name)
        return UserHelper(name, function)

    def __iter__(self) -> Iterator[str]:
        return iter(self._entries)

    def __len__(self) -> int:
        return len(self._entries)
