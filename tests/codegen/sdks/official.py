import json
import sys
from pathlib import Path

import openai

client = openai.OpenAI(base_url=sys.argv[1], api_key="key")
messages = [{"role": "user", "content": "Hello"}]
found = {
    "speech": client.audio.speech.create(model="small", input="Hello", voice="alloy").content.hex(),
    "chat": client.chat.completions.create(model="small", messages=messages),
    "stream": list(client.chat.completions.create(model="small", messages=messages, stream=True)),
    "files": list(client.files.list(limit=2)),
    "upload": client.files.create(file=Path("notes.txt"), purpose="user_data"),
    "retried": client.chat.completions.create(model="busy", messages=messages),
}
try:
    client.files.retrieve("lost")
except openai.NotFoundError as error:
    found["missing"] = [error.status_code, "No such file." in str(error)]
print(json.dumps(found, default=lambda model: model.to_dict()))
