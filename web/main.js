document.body.append(JSON.parse(document.getElementById("data").textContent).runs[0].groups[0]?.verdict ?? "");
