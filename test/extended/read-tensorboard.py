"""Prints as JSON what TensorBoard's own reader finds in the run directory given as the argument."""

import json
import sys

from google.protobuf.json_format import MessageToDict
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator
from tensorboard.plugins.hparams import metadata

run = EventAccumulator(sys.argv[1]).Reload()
session = run.PluginTagToContent(metadata.PLUGIN_NAME)
start = metadata.parse_session_start_info_plugin_data(session[metadata.SESSION_START_INFO_TAG])
end = metadata.parse_session_end_info_plugin_data(session[metadata.SESSION_END_INFO_TAG])

found = {
    "fileVersion": run.file_version,
    # Values go as text, because JSON has no NaN.
    "scalars": {
        tag: [[event.step, event.wall_time, str(event.value)] for event in run.Scalars(tag)]
        for tag in run.Tags()["scalars"]
    },
    "hparams": MessageToDict(start)["hparams"],
    "status": MessageToDict(end)["status"],
}
json.dump(found, sys.stdout)
