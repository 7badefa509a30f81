"""The peer of bench_serving.py: a bare FastAPI route on implicit, with histories in memory."""

from pathlib import Path

import typer
import uvicorn
from fastapi import FastAPI
from fastapi.responses import JSONResponse
from implicit.cpu.als import AlternatingLeastSquares
from scipy.sparse import csr_matrix, load_npz, save_npz
from threadpoolctl import threadpool_limits

MODEL, HISTORIES = "implicit.npz", "histories.npz"


def fit(folder: Path, histories: csr_matrix, factors: int) -> None:
    with threadpool_limits(1, "blas"):
        model = AlternatingLeastSquares(factors=factors, iterations=3, random_state=0)
        model.fit(histories, show_progress=False)
    save_npz(folder / HISTORIES, histories)
    model.save(folder / MODEL)


def serve(folder: Path, port: int = 8000) -> None:
    threadpool_limits(1, "blas")
    model = AlternatingLeastSquares.load(folder / MODEL)
    model.num_threads = 1
    histories = csr_matrix(load_npz(folder / HISTORIES))
    app = FastAPI()

    @app.get("/v1/users/{user}/recommendations")
    async def recommend(user: int, count: int = 10) -> JSONResponse:
        items, scores = model.recommend(user, histories[user], N=count, recalculate_user=True)
        pairs = zip(items.tolist(), scores.tolist(), strict=True)
        return JSONResponse({"items": [{"item_id": str(i), "score": s} for i, s in pairs]})

    @app.get("/health/ready")
    async def ready() -> None:
        pass

    uvicorn.run(app, port=port, access_log=False)


if __name__ == "__main__":
    typer.run(serve)
