import json
import sys
from pathlib import Path

from sdk.client import Client, NotFoundError

client = Client(sys.argv[1], credentials={"api_key_auth": "key"})
messages = [{"role": "user", "content": "Hello"}]
found = {
    "speech": client.audio.create_speech({"model": "small", "input": "Hello", "voice": "alloy"}).hex(),
    "chat": client.chat.create_chat_completion({"model": "small", "messages": messages}),
    "stream": list(client.chat.create_chat_completion({"model": "small", "messages": messages}, stream=True)),
    "files": list(client.files.list_files_all(limit=2)),
    "upload": client.files.create_file({"file": Path("notes.txt"), "purpose": "user_data"}),
    "retried": client.chat.create_chat_completion({"model": "busy", "messages": messages}),
}
try:
    client.files.retrieve_file("lost")
except NotFoundError as error:
    found["missing"] = [error.status, "No such file." in str(error)]
print(json.dumps(found, default=lambda model: model.model_dump(mode="json")))
