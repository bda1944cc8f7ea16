"""NeuralForecast's NHITS or StatsForecast's AutoETS, with their defaults: MODEL DATA OUTPUT HORIZON SEASON."""

import os
import sys
import tempfile

import pandas as pd

if __name__ == "__main__":
    model, data, output, horizon, season = *sys.argv[1:4], *map(int, sys.argv[4:6])
    history = pd.read_csv(data)
    if model == "NHITS":
        from neuralforecast import NeuralForecast
        from neuralforecast.models import NHITS

        with tempfile.TemporaryDirectory() as logs:
            os.chdir(logs)  # Lightning writes its logs where it runs
            # The window has no default. This is the one that `trainer` takes for M4 hourly.
            peer = NeuralForecast([NHITS(h=horizon, input_size=7 * horizon)], freq=1)
            peer.fit(history)
            forecast = peer.predict()
    else:
        from statsforecast import StatsForecast
        from statsforecast.models import AutoETS

        forecast = StatsForecast([AutoETS(season_length=season)], freq=1, n_jobs=-1).forecast(df=history, h=horizon)
    forecast.rename(columns={model: "prediction"}).to_csv(output, index=False)
